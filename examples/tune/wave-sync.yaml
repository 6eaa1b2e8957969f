# Block-scaled fp8 on gfx1250, loaded by the tensor data mover in halves, with and without a barrier between them.
GlobalParameters:
  Architecture: gfx1250
  DataInitTypeAlpha: 1
  DataInitTypeBeta: 0

BenchmarkProblems:
  - - OperationType: GEMM
      DataType: F8
      DestDataType: B
      ComputeDataType: S
      HighPrecisionAccumulate: True
      TransposeA: True
      TransposeB: False
      Batched: True
      MXBlockA: 32
      MXBlockB: 32
    - ForkParameters:
        - MatrixInstruction:
            - [16, 16, 128, 1, 1, 2, 2, 2, 2]
        - DepthU: [256]
        - TDMInst: [3]
        - TDMSplit: [True]
        - ScheduleIterAlg: [4]
        - TDMLoadWaveSync: [False, True]
      BenchmarkFinalParameters:
        - ProblemSizes:
            - Exact: [256, 256, 1, 1024]
