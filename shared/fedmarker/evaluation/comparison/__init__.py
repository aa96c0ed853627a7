"""Models against each other, the tumour's volume, each hospital alone and the pooled fit."""
