"""The names and codes of the usual diagnoses."""

import re

from waitlist.domain.fields import DIAGNOSES
from waitlist.domain.vocabulary.spelling import by_word, key, without_code

#: The codes among these are ICD-10's.
_DIAGNOSES = {key(name): name for name in DIAGNOSES} | by_word(
    {
        "MASH": "nash, nafld, masld, mafld, k75.81, k76.0, "
        "nonalcoholic steatohepatitis, metabolic dysfunction-associated steatohepatitis, "
        "nonalcoholic fatty liver disease, fatty liver, fatty liver disease, "
        "non-alcohol related steatohepatitis, "
        "non-alcohol related fatty liver disease, metabolic-associated steatohepatitis, "
        "metabolic dysfunction-associated steatotic liver disease",
        "cryptogenic": "idiopathic, crypto",
        "alcohol": "alcoholic, etoh, ald, arld, alcoholic liver disease, laennec's, "
        "alcohol-related liver disease, alcohol-associated liver disease, alcoholic hepatitis, "
        "acute alcoholic hepatitis, alcohol-associated, alcohol-associated hepatitis, "
        "acute alcohol-associated hepatitis, alcohol-induced, ethanol, laennec, k70.3, "
        "k70.30, k70.31, k70.1, k70.10, k70.11, k70.4, k70.40, k70.41, k70.0, k70.2, k70.9",
        "HBV": "hepatitis b, hep b, type b, viral hepatitis b, hbsag+, b18.0, b18.1, "
        "hepatitis b virus",
        "HCV": "hepatitis c, hep c, type c, viral hepatitis c, hepatitis c virus, b18.2",
        "HCC": "hepatocellular carcinoma, hepatoma, liver cell carcinoma, c22.0, "
        "hepatocellular cancer, hepatocellular ca",
        "other_malignancy": "cholangiocarcinoma, ch-ca, hepatoblastoma, c22.1",
        "acute_liver_failure": "alf, fulminant hepatic failure, acute hepatic necrosis, "
        "acute hepatic failure, fulminant liver failure, fhf, k72.0, k72.00, k72.01",
        "biliary_atresia": "biliary atresia, extrahepatic biliary atresia, q44.2",
        "autoimmune": "aih, autoimmune hepatitis, autoimmune hep, k75.4",
        "PBC": "primary biliary cholangitis, primary biliary cirrhosis, k74.3, "
        "prim biliary cirrhosis",
        "PSC": "primary sclerosing cholangitis, sclerosing cholangitis, k83.01",
    }
)
#: OPTN's headings, which settle a diagnosis whatever follows them.
_HEADINGS = by_word({"acute_liver_failure": "ahn", "metabolic": "metdis", "PSC": "psc"})
_ADDS_NOTHING = re.compile(
    r"\b(((and|with|liver) )?cirrhosis( of( the)? liver)?|chronic|related|due to|secondary to|plm|"
    r"primary liver malignancy|(de)?compensated|(end[- ]stage )?liver disease|esld|unspecified|"
    r"with(out)? (ascites|coma)|"
    r"without (hepatic coma|acute alcohol[- ]associated hepatitis))\b",
    re.IGNORECASE,
)

_DIAGNOSES |= {word.removesuffix("liverdisease"): name for word, name in _DIAGNOSES.items()}


def diagnosis_of(text: str) -> str:
    """The usual diagnosis that each part names, as in "Cirrhosis (NASH)"; else `text`."""
    parts = re.split(r"[/(),:;]| - ", without_code(text))
    parts = [part for part in parts if key(_ADDS_NOTHING.sub("", part))]
    if ":" in text and parts and key(parts[0]) in _HEADINGS:
        return _HEADINGS[key(parts[0])]
    named = {
        _DIAGNOSES.get(key(part)) or _DIAGNOSES.get(key(_ADDS_NOTHING.sub("", part)))
        for part in parts
    }
    return (len(named) == 1 and named.pop()) or text
