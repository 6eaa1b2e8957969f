# One problem, and a space of parameters to search: every way to take one value from each list.
Commands:
  - hipblaslt-bench -m 16 -n 512 -k 256 --transA T --transB N -r bf16_r
ForkParameters:
  - MatrixInstruction:
      - [16, 16, 16, 1, 1, 1, 1, 1, 1]
      - [16, 16, 16, 1, 1, 1, 1, 1, 4]
      - [16, 16, 16, 1, 1, 1, 2, 1, 2]
  - DepthU: [128, 256]
