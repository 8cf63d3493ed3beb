# Prepares what .ci/run needs, with kind as the cluster. The checks themselves are all in that script.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      WAKELESS_TEST_BROWSER: /usr/bin/google-chrome
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The upgrade tests build the last release.
          fetch-depth: 0

      # The oldest line that the package allows. The package's own check adds the LTS lines.
      - uses: actions/setup-node@v5
        with:
          node-version: 20
          cache: npm

      # It installs Helm, actionlint and those other versions of Node.
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none

      # The tests of the sandbox and of output capture skip themselves without these, so each is tried here.
      - name: Allow user namespaces, and install busybox and slirp4netns
        run: |
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
          unshare --user --map-root-user --mount --pid --fork --mount-proc true
          sudo apt-get update -qq
          sudo apt-get install -y -qq busybox-static slirp4netns
          /bin/busybox sh -c 'exec 5< <(:)'

      - name: Start kind
        run: |
          export KUBECONFIG="$RUNNER_TEMP/kind.kubeconfig"
          kind create cluster --image kindest/node:v1.34.0 --wait 5m
          echo "WAKELESS_TEST_KUBECONFIG=$KUBECONFIG" >>"$GITHUB_ENV"

      # kind's provisioner grants ReadWriteMany only on a folder that it is told all nodes share.
      - name: Allow shared claims
        run: |
          export KUBECONFIG="$WAKELESS_TEST_KUBECONFIG"
          kubectl -n local-path-storage patch configmap local-path-config --type merge \
            -p '{"data":{"config.json":"{\"sharedFileSystemPath\":\"/var/local-path-provisioner\"}"}}'
          kubectl -n local-path-storage rollout restart deployment local-path-provisioner
          kubectl -n local-path-storage rollout status deployment local-path-provisioner --timeout 2m

      - name: Pull the tests' images, so that no test waits for one
        run: |
          for image in busybox:1.37 busybox:1.37.0-musl alpine node:22; do
            docker exec kind-control-plane crictl pull "docker.io/library/$image"
          done

      - run: .ci/run

      - name: Show the cluster's events
        if: failure() && env.WAKELESS_TEST_KUBECONFIG != ''
        run: kubectl --kubeconfig "$WAKELESS_TEST_KUBECONFIG" get events -A --sort-by .lastTimestamp | tail -n 200
