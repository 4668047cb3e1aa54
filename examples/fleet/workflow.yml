# For .github/workflows/ in the repository that holds base.yaml, clusters/ and policies/.
name: Policies

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

# One deploy at a time, and none cut short.
concurrency: policies-${{ github.ref }}

env:
  # Set the repository variable to the URL of the release's archive for x86_64 Linux.
  ARCHIVE: ${{ vars.ADMITCTL_ARCHIVE }}
  ARCHIVE_SHA256: ${{ vars.ADMITCTL_ARCHIVE_SHA256 }}

jobs:
  check:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - &install
        name: Install admitctl
        working-directory: ${{ runner.temp }}
        run: |
          curl --fail --silent --show-error --location --output admitctl.tar.gz "$ARCHIVE"
          sha256sum --check <<< "$ARCHIVE_SHA256  admitctl.tar.gz"
          mkdir admitctl
          tar --extract --file admitctl.tar.gz --strip-components 1 --directory admitctl
          echo "$PWD/admitctl" >> "$GITHUB_PATH"
      - run: admitctl test policies/
      - name: Each cluster's settings load, and its manifests pass
        run: |
          for cluster in clusters/*.yaml; do
            admitctl check manifests/ --settings base.yaml --settings "$cluster"
          done

  deploy:
    if: github.event_name == 'push'
    needs: check
    runs-on: ubuntu-24.04
    strategy:
      max-parallel: 1
      matrix:
        cluster: [staging, production]
    # Each has the variables AWS_ROLE and AWS_REGION, and may ask for an approval.
    environment: ${{ matrix.cluster }}
    permissions:
      contents: read
      id-token: write
    env:
      CLUSTER: ${{ matrix.cluster }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - *install
      - uses: aws-actions/setup-sam@v2
        with:
          use-installer: true
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: aws eks update-kubeconfig --name "$CLUSTER" --alias "$CLUSTER"
      - run: |
          settings=(--settings base.yaml --settings "clusters/$CLUSTER.yaml")
          admitctl deploy "${settings[@]}" --stack-name "admission-$CLUSTER" --parameter "EksClusterName=$CLUSTER"
          admitctl status "${settings[@]}"
