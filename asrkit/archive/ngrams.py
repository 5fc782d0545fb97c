"""An n-gram language model with its history. On disk it is ARPA text, which other toolkits read."""

from dataclasses import dataclass
from pathlib import Path

from asrkit.archive.container import Provenance
from asrkit.archive.files import atomic_output
from asrkit.language.arpa import LanguageModel, arpa_lines, read_arpa
from asrkit.messages import counted


@dataclass(frozen=True, repr=False)
class Ngrams:
    """What `train_lm` gives, and `lm=` takes."""

    content: LanguageModel
    provenance: Provenance
    name: str = "the language model"

    @classmethod
    def load(cls, path: Ngrams | Path | str, encoding: str = "utf-8") -> Ngrams:
        """Read an ARPA file, unless it has been read already."""
        if isinstance(path, Ngrams):
            return path
        model = read_arpa(Path(path), encoding)
        return cls(model, Provenance(trained_on=model.trained_on), str(path))

    def __repr__(self) -> str:
        return f"Ngrams({counted(len(self.content.words), 'word')})"

    def save(self, path: Path | str | None) -> None:
        """Write an ARPA file; None means standard output."""
        with atomic_output(path, self.provenance.made_from) as file:
            file.writelines(f"{line}\n".encode() for line in arpa_lines(self.content))
