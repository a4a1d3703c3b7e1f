"""Moved to `waitlist_adapters.exports.score_files`."""

from waitlist_adapters.exports.score_files import load_scores, save_scores

__all__ = ["load_scores", "save_scores"]
