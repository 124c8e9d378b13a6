"""The judge's rules. Each reads one order's dossier, and yields a sentence for each breach."""
