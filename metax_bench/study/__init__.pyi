from .assembling import assemble as assemble
from .file import StudyFile as StudyFile, read_study as read_study
from .options import StudyOptions as StudyOptions
from .running import planned_study as planned_study, run_study as run_study
