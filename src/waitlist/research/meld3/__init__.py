"""The MELD 3.0 study (Kim et al., Gastroenterology 2021;161:1887): derive and validate."""
