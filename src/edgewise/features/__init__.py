"""Columns and graph structure to numbers. Every statistic comes from the training rows."""
