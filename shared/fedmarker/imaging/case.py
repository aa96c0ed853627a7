"""Where one patient's scan and mask are. This module loads no imaging library."""

from dataclasses import dataclass
from pathlib import Path

from fedmarker.errors import CaseError


@dataclass(frozen=True)
class CaseFiles:
    image: Path
    mask: Path
    roi: str | None = None
    """The label to use, such as "2". Needed only when the mask holds several."""

    def require_present(self) -> None:
        for role, path in (("image", self.image), ("mask", self.mask)):
            try:
                path.open("rb").close()
            except (OSError, ValueError) as error:
                raise CaseError(
                    "missing_file",
                    f"The {role} {path} cannot be opened ({getattr(error, 'strerror', error)}). "
                    "Give the path of a NIfTI, NRRD or MHA file that you may read.",
                ) from error
