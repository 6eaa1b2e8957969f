"""HIP's error codes, and the words that programs expect for them."""

import re
from enum import IntEnum

APART_FROM_TORCH = 'HIP was in use before torch was imported, so it cannot reach "cuda" tensors; import torch first'


class Status(IntEnum):
    """Those that the runtime returns, spelled as in HIP after the prefix hipError. host_errors.h lists them all."""

    Success = 0
    InvalidValue = 1
    OutOfMemory = 2
    NotInitialized = 3
    InvalidConfiguration = 9
    InvalidPitchValue = 12
    InvalidSymbol = 13
    InvalidDevicePointer = 17
    InvalidMemcpyDirection = 21
    MissingConfiguration = 52
    InvalidDeviceFunction = 98
    NoDevice = 100
    InvalidDevice = 101
    InvalidImage = 200
    InvalidContext = 201
    AlreadyMapped = 208
    NoBinaryForGpu = 209
    UnsupportedLimit = 215
    ContextAlreadyInUse = 216
    InvalidSource = 300
    FileNotFound = 301
    OperatingSystem = 304
    InvalidHandle = 400
    IllegalState = 401
    NotFound = 500
    NotReady = 600
    IllegalAddress = 700
    PeerAccessAlreadyEnabled = 704
    PeerAccessNotEnabled = 705
    SetOnActiveProcess = 708
    ContextIsDestroyed = 709
    Assert = 710
    HostMemoryAlreadyRegistered = 712
    HostMemoryNotRegistered = 713
    LaunchFailure = 719
    CooperativeLaunchTooLarge = 720
    NotSupported = 801
    StreamCaptureUnsupported = 900
    StreamCaptureInvalidated = 901
    StreamCaptureMerge = 902
    StreamCaptureUnmatched = 903
    StreamCaptureUnjoined = 904
    StreamCaptureIsolation = 905
    StreamCaptureImplicit = 906
    CapturedEvent = 907
    StreamCaptureWrongThread = 908
    GraphExecUpdateFailure = 910
    Unknown = 999

    @property
    def c_name(self) -> str:
        return f"hipError{self.name}" if self else "hipSuccess"


_TEXTS = {
    "hipSuccess": "no error",
    "hipErrorInvalidValue": "invalid argument",
    "hipErrorInvalidConfiguration": "invalid configuration argument",
    "hipErrorInvalidPitchValue": "invalid pitch argument",
    "hipErrorInvalidSymbol": "invalid device symbol",
    "hipErrorInvalidMemcpyDirection": "invalid copy direction for memcpy",
    "hipErrorNoDevice": "no ROCm-capable device is detected",
    "hipErrorInvalidDevice": "invalid device ordinal",
    "hipErrorInvalidImage": "device kernel image is invalid",
    "hipErrorNoBinaryForGpu": "no kernel image is available for execution on the device",
    "hipErrorInvalidHandle": "invalid resource handle",
    "hipErrorNotFound": "named symbol not found",
    "hipErrorNotReady": "device not ready",
    "hipErrorIllegalAddress": "an illegal memory access was encountered",
    "hipErrorPeerAccessAlreadyEnabled": "peer access is already enabled",
    "hipErrorPeerAccessNotEnabled": "peer access has not been enabled",
    "hipErrorAssert": "device-side assert triggered",
    "hipErrorLaunchFailure": "unspecified launch failure",
    "hipErrorCooperativeLaunchTooLarge": "too many blocks in cooperative launch",
    "hipErrorNotSupported": "operation not supported",
    "hipErrorUnknown": "unknown error",
}


def error_text(c_name: str) -> str:
    """The name in plain words serves for a code that is never returned here."""
    return _TEXTS.get(c_name) or re.sub("(?<=[a-z])(?=[A-Z])", " ", c_name.removeprefix("hipError")).lower()


class HipError(Exception):
    """Ends a call with a status. Where that alone would leave the user guessing, a reason is printed too."""

    def __init__(self, status: Status, reason: str = "") -> None:
        self.status, self.reason = status, reason
        self.subject = ""  # the launch that it rejects


def require(condition: object, otherwise: Status = Status.InvalidValue) -> None:
    if not condition:
        raise HipError(otherwise)
