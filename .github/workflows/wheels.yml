# Builds the sdist and, from it, the wheels, which cibuildwheel tests as pyproject.toml says.
# They are uploaded as artifacts; nothing is published.
name: wheels

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: pipx run build --sdist
      - run: pipx run twine check --strict dist/*
      - uses: actions/upload-artifact@v4
        with:
          name: sdist
          path: dist/*.tar.gz

  wheels:
    needs: sdist
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2025]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5 # for the tests
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v5
        with:
          name: sdist
          path: dist
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - run: mkdir unpacked && tar -xzf dist/*.tar.gz -C unpacked --strip-components=1
      - run: python -m pip install "cibuildwheel~=4.4"
      - run: python -m cibuildwheel --output-dir wheelhouse unpacked
      - uses: actions/upload-artifact@v4
        with:
          name: wheels-${{ matrix.os }}
          path: wheelhouse/*.whl
