"""Patient ids that differ only in form: spotting them, and mapping them on request."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable

import numpy as np

from kernel_mix.io.source import Source
from kernel_mix.runtime.types import Array

_BARCODE = re.compile(
    r"(TCGA[-._][A-Z0-9]{2}[-._][A-Z0-9]{4})(?:[-._](\d\d)[A-Z]?(?:[-._].*)?)?", re.IGNORECASE
)


def are_accessions(names: Iterable[str]) -> bool:
    """Tell TCGA barcodes and GEO sample accessions, which cannot be features."""
    found = [bool(_BARCODE.fullmatch(name) or re.fullmatch(r"GSM\d+", name)) for name in names]
    return sum(found) * 2 > len(found)


def _loose(name: str) -> str:
    name = re.sub(r"^X(?=\d)|(?<=\d)\.0$", "", unicodedata.normalize("NFKC", name))  # R, Excel
    parts = re.findall(r"\d+|[^\W\d_]", name.casefold())
    return "".join(f"-{part.lstrip('0')}" if part.isdigit() else part for part in parts) or name


def _tcga_patient(name: str) -> str:
    barcode = _BARCODE.fullmatch(name)
    return re.sub("[._]", "-", barcode[1].upper()) if barcode else name


def _sample_type(name: str) -> str:
    """Return a TCGA barcode's code for tumour (01), normal tissue (11) and so on, or ""."""
    barcode = _BARCODE.fullmatch(name)
    return (barcode[2] or "") if barcode else ""


def _tcga_sample(name: str) -> str:
    return _tcga_patient(name) + (f"-{code}" if (code := _sample_type(name)) else "")


_FORMS: dict[str, tuple[Callable[[str], str], str]] = {
    "loose": (_loose, "ignores case, punctuation, leading zeros and R's X"),
    "tcga-sample": (_tcga_sample, "cuts TCGA barcodes to the sample"),
    "tcga-patient": (_tcga_patient, "cuts TCGA barcodes to the patient"),
}
OTHER_FORMS = "id_form=r'(P\\d+)' (--id-form '(P\\d+)') keeps the bracketed part of each id"


class IdMap:
    """Maps the ids of several files to one form, never giving two samples one name."""

    def __init__(self, form: str | None, known: Iterable[str] = ()) -> None:
        self.form = form
        self.key = _key_function(form)
        self._spellings = {self.key(name): name for name in known}
        self._samples: dict[str, tuple[str, Source]] = {}

    def keys(self, names: Iterable[str]) -> set[str]:
        """Return the forms in which these ids are compared."""
        return set(map(self.key, names))

    def rename(self, source: Source, names: Array) -> Array:
        """Return one file's ids as the cohort spells them."""
        taken: dict[str, str] = {}
        for name in names:
            key = self.key(name)
            if (other := taken.setdefault(key, name)) != name:
                raise source.error(
                    f"id_form={self.form!r} would make one patient of the samples {other!r} and "
                    f"{name!r}. {_choose_samples(source, name)}"
                )
            if _sample_type(name):
                other, home = self._samples.setdefault(key, (name, source))
                if _sample_type(other) != _sample_type(name):
                    raise source.error(
                        f"id_form={self.form!r} would join {name!r} to {other!r} of {home.path}, "
                        f"another type of sample. {_choose_samples(source, name)}"
                    )
        spelled = [
            self._spellings.setdefault(key, name if self.form == "loose" else key)
            for key, name in taken.items()
        ]
        return np.array(spelled, dtype=object)

    def refuse_lookalikes(self, source: Source, own: Iterable[str], known: Collection[str]) -> None:
        """Stop if ids that match nothing would match in another form, unless a form was chosen."""
        if self.form is None and (advice := spot_form(own, known)):
            raise source.error(
                f"{advice} If they are different patients, use id_form='exact' (--id-form exact)."
            )


def spot_form(own: Iterable[str], known: Collection[str]) -> str:
    """Describe the form under which most unmatched ids would match, or return ""."""
    own_ids = set(own)
    strangers, unclaimed = sorted(own_ids.difference(known)), sorted(set(known) - own_ids)
    advice, most = "", 0
    for form, (key, effect) in _FORMS.items() if strangers and unclaimed else ():
        by_key = {key(name): name for name in unclaimed}
        pairs = [(name, by_key[k]) for name in strangers if (k := key(name)) in by_key]
        pairs = [pair for pair in pairs if len(set(map(_sample_type, pair)) - {""}) < 2]
        if len(pairs) > most:
            most = len(pairs)
            advice = (
                f"{most} of its ids differ only in form from those that they should match, such as "
                f"{pairs[0][0]!r} and {pairs[0][1]!r}. "
                f"id_form={form!r} (--id-form {form}) {effect}."
            )
    return advice


def _choose_samples(source: Source, name: str) -> str:
    if _sample_type(name):
        return f"{source.option('keep_ids', '^.{13}01')} keeps only a file's primary tumours."
    return f"Choose the samples with a pattern, as in {source.option('keep_ids', '_T$')}."


def _key_function(form: str | None) -> Callable[[str], str]:
    if form is None or form == "exact":
        return str
    if form in _FORMS:
        return _FORMS[form][0]
    try:
        pattern = re.compile(form)
    except re.error:
        pattern = None
    if pattern is None or pattern.groups != 1:
        raise ValueError(
            f"id_form (--id-form) must be 'exact', {', '.join(map(repr, _FORMS))}, or a regular "
            f"expression with one group around the part to keep; got {form!r}."
        )
    return lambda name: (found[1] or name) if (found := pattern.search(name)) else name
