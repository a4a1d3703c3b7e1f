"""The protocol of DeepMASH (Punchhi et al., J Med Internet Res 2026;28:e68247)."""
