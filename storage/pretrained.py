"""Find a pretrained model's weights, and tell one set of them from another."""

import hashlib
from contextlib import suppress
from pathlib import Path


def weights_folder(source: str) -> str:
    """`source` if it is a folder. A name on the Hugging Face hub is downloaded, once."""
    if Path(source).is_dir():
        return source
    from huggingface_hub import snapshot_download

    with suppress(FileNotFoundError):
        return str(snapshot_download(source, local_files_only=True))
    return str(snapshot_download(source))


def folder_digest(folder: str) -> str:
    """A hash of the contents of the files in a folder."""
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, Path(folder).iterdir())):
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()
