"""HIP's error codes, and the words that programs expect for them."""

import re
from enum import IntEnum


class Status(IntEnum):
    """Each is spelled as in HIP, after the prefix hipError."""

    Success = 0
    InvalidValue = 1
    OutOfMemory = 2
    NotInitialized = 3
    Deinitialized = 4
    ProfilerDisabled = 5
    ProfilerNotInitialized = 6
    ProfilerAlreadyStarted = 7
    ProfilerAlreadyStopped = 8
    InvalidConfiguration = 9
    InvalidPitchValue = 12
    InvalidSymbol = 13
    InvalidDevicePointer = 17
    InvalidMemcpyDirection = 21
    InsufficientDriver = 35
    MissingConfiguration = 52
    PriorLaunchFailure = 53
    InvalidDeviceFunction = 98
    NoDevice = 100
    InvalidDevice = 101
    InvalidImage = 200
    InvalidContext = 201
    ContextAlreadyCurrent = 202
    MapFailed = 205
    UnmapFailed = 206
    ArrayIsMapped = 207
    AlreadyMapped = 208
    NoBinaryForGpu = 209
    AlreadyAcquired = 210
    NotMapped = 211
    NotMappedAsArray = 212
    NotMappedAsPointer = 213
    ECCNotCorrectable = 214
    UnsupportedLimit = 215
    ContextAlreadyInUse = 216
    PeerAccessUnsupported = 217
    InvalidKernelFile = 218
    InvalidGraphicsContext = 219
    InvalidSource = 300
    FileNotFound = 301
    SharedObjectSymbolNotFound = 302
    SharedObjectInitFailed = 303
    OperatingSystem = 304
    InvalidHandle = 400
    IllegalState = 401
    NotFound = 500
    NotReady = 600
    IllegalAddress = 700
    LaunchOutOfResources = 701
    LaunchTimeOut = 702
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
    InvalidChannelDescriptor = 911
    InvalidTexture = 912
    Unknown = 999
    RuntimeMemory = 1052
    RuntimeOther = 1053

    @property
    def c_name(self) -> str:
        return f"hipError{self.name}" if self else "hipSuccess"

    @property
    def text(self) -> str:
        """The name in plain words serves for a code that is never returned here."""
        return _TEXTS.get(self) or re.sub("(?<=[a-z])(?=[A-Z])", " ", self.name).lower()


_TEXTS = {
    Status.Success: "no error",
    Status.InvalidValue: "invalid argument",
    Status.InvalidConfiguration: "invalid configuration argument",
    Status.InvalidPitchValue: "invalid pitch argument",
    Status.InvalidSymbol: "invalid device symbol",
    Status.InvalidMemcpyDirection: "invalid copy direction for memcpy",
    Status.NoDevice: "no ROCm-capable device is detected",
    Status.InvalidDevice: "invalid device ordinal",
    Status.InvalidImage: "device kernel image is invalid",
    Status.NoBinaryForGpu: "no kernel image is available for execution on the device",
    Status.InvalidHandle: "invalid resource handle",
    Status.NotFound: "named symbol not found",
    Status.NotReady: "device not ready",
    Status.IllegalAddress: "an illegal memory access was encountered",
    Status.Assert: "device-side assert triggered",
    Status.LaunchFailure: "unspecified launch failure",
    Status.CooperativeLaunchTooLarge: "too many blocks in cooperative launch",
    Status.NotSupported: "operation not supported",
    Status.Unknown: "unknown error",
}


class HipError(Exception):
    """Ends a call with a status. Where that alone would leave the user guessing, a reason is printed too."""

    def __init__(self, status: Status, reason: str = "") -> None:
        self.status, self.reason = status, reason
        self.subject = ""  # the launch that it rejects


def require(condition: object, otherwise: Status = Status.InvalidValue) -> None:
    if not condition:
        raise HipError(otherwise)
