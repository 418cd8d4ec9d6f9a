"""Scores and their intervals: arrays in, numbers out."""

from leaflab.metrics.scores import confusion_matrix, roc_curve, score

__all__ = ["confusion_matrix", "roc_curve", "score"]
