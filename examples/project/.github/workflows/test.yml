# For a runner that has gatecl installed. Each commit is tested on the simulator. To test on a board
# each night too, put its name in the repository's variable BOARD.
name: test

on:
  push:
  schedule:
    - cron: "17 2 * * *"

jobs:
  test:
    runs-on: self-hosted
    env:
      GATECL_BOARD: ${{ github.event_name == 'schedule' && vars.BOARD || 'sim' }}
    steps:
      - uses: actions/checkout@v4
      - run: gatecl test tests.toml --junit results.xml
      - run: make run
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: results.xml
