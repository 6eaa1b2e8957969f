on: [push, pull_request]
jobs:
  kernels:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with: {submodules: true}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/wavetank
            ~/.triton/cache
          key: kernels-${{ github.sha }}
          restore-keys: kernels-
      - run: pip install './third_party/wavetank[triton]' pytest  # your own copy: it is not on PyPI
      - run: pytest --ignore=third_party
