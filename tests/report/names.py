"""Names that must reach the reader as they were written."""

VIEWS = ("<blink>rna $a^$", "+protein_" + "measured_by_reverse_phase_array_" * 4)
TARGET = "</title><marquee>{{ 6*7 }} &amp; status"
CLASSES = ("=1+1", '<script>document.title="ran"</script>')
GENE = r'@SUM(1) $\bad{$ "><img src=x>'
GENE_SET = "-<u>set</u>"
PATIENT = "=HYPERLINK(A1)"
