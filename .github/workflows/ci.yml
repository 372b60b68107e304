name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      # The checkout belongs to the runner's user, and one test installs from it with git.
      - run: git config --global --add safe.directory '*'
      - run: .ci/run
