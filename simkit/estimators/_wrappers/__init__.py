"""Estimators that are made from another learner."""
