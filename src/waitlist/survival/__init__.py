"""Statistics of competing risks that know nothing of livers: metrics, Cox, folds, recalibration."""
