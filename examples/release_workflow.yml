# A GitHub Actions workflow for the repository that holds your model: copy it to .github/workflows/.
name: Release the churn model

on:
  workflow_dispatch:
    inputs:
      challenger:
        type: choice
        options: [first, with-price, price-by-region]

# One release at a time, so that each is judged against the champion that it would replace.
concurrency: churn-release

jobs:
  gate:
    runs-on: ubuntu-latest
    env:
      MLFLOW_TRACKING_URI: ${{ secrets.MLFLOW_TRACKING_URI }}
      MLFLOW_TRACKING_TOKEN: ${{ secrets.MLFLOW_TRACKING_TOKEN }}
      CHALLENGER: ${{ inputs.challenger }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt # which lists mlflow-metricspec and scikit-learn
      - name: Gate the challenger, and move the alias on a pass
        run: python release_gate.py "$CHALLENGER"
