"""What a runtime is made of that differs if it is in the program's own process, and shares its device with torch."""

import threading
from typing import NamedTuple

from wavetank.checks.streams.order import Order
from wavetank.checks.streams.races import StreamRaces
from wavetank.hip.heap import Heap
from wavetank.hip.host_register import RegisteredMemory
from wavetank.runtime.device import Device
from wavetank.runtime.exec_reports import ExecReporter


class Parts(NamedTuple):
    lock: threading.Condition
    order: Order
    races: StreamRaces
    emulator: type[Device] = Device
    heap: type[Heap] = Heap
    registered: type[RegisteredMemory] = RegisteredMemory
    reporter: type[ExecReporter] = ExecReporter

    @staticmethod
    def unshared() -> "Parts":
        return Parts(threading.Condition(), order := Order(), StreamRaces(order))
