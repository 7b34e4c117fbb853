# Copy this to .github/workflows/ in a repository that keeps its specs in specs/ and its winners in winners.txt.
# The runner, whose label is the variable GPU_RUNNER, needs fntune on its PATH and a GPU that nothing else is using.
name: fntune

# Not pull_request: that would run strangers' code on your runner.
on:
  push:
    branches: [main]
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Two runs on one GPU would spoil each other's times.
concurrency: fntune-gpu

jobs:
  winners:
    runs-on: ${{ vars.GPU_RUNNER || 'self-hosted' }}
    timeout-minutes: 120
    env:
      FNTUNE_DB: results/fntune.db
    steps:
      - uses: actions/checkout@v4

      - name: Load the committed winners
        id: load
        run: |
          mkdir -p results
          fntune doctor
          if [ -e winners.txt ]; then fntune db import winners.txt; fi

      # Before the search, which would replace a winner that has become wrong.
      - name: Check and time them
        if: ${{ hashFiles('winners.txt') != '' }}
        run: fntune regress --junit results/regress.xml

      - name: Tune the points that have no winner
        if: ${{ !cancelled() && steps.load.outcome == 'success' }}
        run: fntune search specs/*.json --device cuda

      - name: Write the report, and the dump to commit
        if: ${{ !cancelled() && steps.load.outcome == 'success' }}
        run: |
          fntune report -o results/report.html
          fntune db dump -o winners.txt
          cp winners.txt results/
          git status --short winners.txt

      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: fntune
          path: results
