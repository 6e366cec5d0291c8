from .audit import verify as verify
from .report import verification_document as verification_document
from .results import Verification as Verification
