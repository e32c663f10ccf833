# A job that tests on a kind cluster, and then has klogq judge the cluster's control plane.
# In your own repository, write `uses: OWNER/klogq@TAG` in place of `uses: ./`.
name: end-to-end
on: pull_request
permissions:
  contents: read
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: kind create cluster
      - run: make test-e2e
      - if: ${{ !cancelled() }}
        run: kind export logs kind-logs
      - if: ${{ !cancelled() }}
        uses: ./
        with:
          path: kind-logs
          fail-on: degraded
