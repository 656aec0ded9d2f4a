"""Answers about a level's visibility: sight lines, checks and plots."""
