"""Learners, and the rules and policies that they are made of."""
