"""Where one patient's scan and mask are. This module loads no imaging library."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path

from fedmarker.errors import CaseError
from fedmarker.files import file_digest


@dataclass(frozen=True)
class CaseFiles:
    image: Path
    mask: Path
    roi: str | None = None
    """The label to use, such as "2". Needed only when the mask holds several."""

    def digest(self) -> str:
        """A hash of the files' content and the choice of ROI."""
        self.require_present()
        source = json.dumps([file_digest(self.image), file_digest(self.mask), self.roi])
        return hashlib.sha256(source.encode()).hexdigest()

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
