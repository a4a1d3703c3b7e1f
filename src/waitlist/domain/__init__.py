"""The rules of the waiting list: values, scores, features and estimators. No I/O."""
