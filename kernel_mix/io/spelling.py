"""What the text of a cell or a name means."""

import re
import unicodedata

import numpy as np
import pandas as pd

from kernel_mix.runtime.types import FloatArray

_INVISIBLE = str.maketrans("\xa0\u202f", "  ", "\u200b\u200e\u200f\u2060\ufeff\xad")


def tidy(text: str) -> str:
    """Drop what cannot be seen: spaces around a text, and two ways of writing one accent."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    return text.strip()


def fold(text: str) -> str:
    """Return what two spellings of one word share: no case, spaces or closing full stop."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def _folded(words: str) -> frozenset[str]:
    return frozenset(map(fold, words.split("|")))


MISSING = _folded(
    "|na|n/a|n.a.|nan|-nan|nat|null|<na>|#n/a|#na|?|--|---|'--|missing|unknown|not available|"
    "not reported|[not available]|[not applicable]|[not evaluated]|[unknown]|[discrepancy]"
)
#: These are real answers among categories (no treatment, receptor negative).
MISSING_AMONG_NUMBERS = _folded(
    "none|nd|n.d.|-|–|—|not applicable|not done|not performed|not evaluated|not measured"
)
DASHES = _folded("-|–|—")

_PATIENT_HEADING = re.compile(
    r"(patient|subject|participant|case|donor)(id|identifier|barcode|name)?"
    r"|sample(id|identifier|barcode|name)|bcrpatientbarcode"
)
_FEATURE_HEADING = re.compile(
    r"(gene|probe|probeset|feature|protein|mirna|otu|transcript|ensembl)s?(id|name|symbol)?"
    r"|symbol|hugosymbol|entrez(gene)?id|idref|compositeelementref"
)
_ANNOTATION_HEADING = re.compile(
    r"description|cytoband|locusid|chr|chrom|chromosome|start|end|strand|length|gene(bio)?type"
)


def _heading(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def heads_patients(name: str) -> bool:
    """Tell a heading that stands above patients. Xena writes a bare "sample" above genes."""
    return bool(_PATIENT_HEADING.fullmatch(_heading(name)))


def heads_features(name: str) -> bool:
    """Tell a heading that stands above the names of features."""
    return bool(_FEATURE_HEADING.fullmatch(_heading(name)))


def heads_ids(name: str) -> bool:
    """Tell a heading that stands above ids of any kind."""
    return heads_patients(name) or heads_features(name) or _heading(name) in ("id", "sample")


def heads_annotation(name: str) -> bool:
    """Tell a heading that describes features, and so is not a patient's id."""
    return heads_features(name) or bool(_ANNOTATION_HEADING.fullmatch(_heading(name)))


_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
#: A number in either decimal convention.
NUMBER = re.compile(r"[-+]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
#: A number with something that no parser should guess at: 1,234.5, <5, 12%, (3), 40-49, 5 mg.
DRESSED_NUMBER = re.compile(
    r"[-+<>=≤≥~($€£\s.]*\d[-+\d.,'’/:\s]*(?:[eE][-+]?\d+|[%)*€]|(?<=\s)\S+)?"
)
DATE = re.compile(
    r"\d{4}[-/]\d\d?[-/]\d\d?(?:[ T].*)?|\d\d?[-/.]\d\d?[-/.](?:\d\d){1,2}(?: .*)?"
    rf"|\d\d?[- ]{_MONTH}(?:[- ]\d{{2,4}})?|{_MONTH} \d\d?, \d{{4}}",
    re.IGNORECASE,
)


_HUGE_EXPONENT = re.compile(r"[eE](?<=[0-9.,][eE])\s*[-+]?[0-9]{9}")


def has_huge_exponent(text: str) -> bool:
    """Tell text, such as the hash 4e3123456789ab, that crashes the number parser of pandas 2."""
    last = max(text.rfind("e"), text.rfind("E"))  # far quicker than the pattern on rows of digits
    return last >= 0 and bool(_HUGE_EXPONENT.search(text, 0, last + 64))


def as_numbers(texts: list[str], decimal: str = ".") -> FloatArray:
    """Return the number that each text is, or NaN."""
    marks = str.maketrans("−,.", "-.,") if decimal == "," else str.maketrans("−", "-")
    safe = ["" if has_huge_exponent(text) else text for text in (t.translate(marks) for t in texts)]
    plain = pd.Series(safe, dtype=object)
    return np.array(pd.to_numeric(plain, errors="coerce"), dtype=np.float64)


def show_number(value: float) -> str:
    """Write a number so that 1, 1.0 and 01 are the same category."""
    return repr(float(value) + 0.0).removesuffix(".0")
