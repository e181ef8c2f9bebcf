# One campaign spread over four machines, merged into one report. To use it for your own workloads, change the three
# values under `env`. docs/ci.md explains it.
name: campaign

on:
  pull_request:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  BINARY: ruckus
  WORKLOAD: maekawa
  RUNS: 100000

jobs:
  build:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: cargo build --release --locked --bin "$BINARY"
      # Every shard must run the very same code.
      - uses: actions/upload-artifact@v4
        with:
          name: binary
          path: target/release/${{ env.BINARY }}
          retention-days: 7
          overwrite: true

  shard:
    needs: build
    runs-on: ubuntu-latest
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: binary
      - name: Run this shard
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
          OUT: shard-${{ matrix.shard }}
        # The run's id is a seed that all shards share, that is new each time, and that a re-run keeps.
        # Exit 1 (a violation) and 3 (undecided) are for the merge to judge.
        run: |
          chmod +x "$BINARY"
          "./$BINARY" run "$WORKLOAD" --runs "$RUNS" --seed "$GITHUB_RUN_ID" --shard "$SHARD" --out "$OUT" ||
            case $? in 1 | 3) ;; *) exit 1 ;; esac
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: shard-${{ matrix.shard }}
          retention-days: 7
          overwrite: true

  merge:
    needs: [build, shard]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: binary
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      - name: Merge the shards
        run: |
          chmod +x "$BINARY"
          "./$BINARY" merge shards/* --out report
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('report/summary.md') != '' }}
        run: cat report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: report
          overwrite: true
