"""What the fork server imports, once for all trials."""

from effnet.machine.imports import claim_process, heavy_imports

claim_process()
with heavy_imports():
    import effnet.studies.trial  # noqa: F401
