"""Trained models that turn photos into probabilities."""
