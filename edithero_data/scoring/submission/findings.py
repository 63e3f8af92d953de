"""What a user must be told about the files that a submission has, and those that it lacks."""

from collections.abc import Mapping

from edithero_data.scoring.submission.layout import Submission


def layout_warnings(submission: Submission, lengths: Mapping[str, int]) -> list[str]:
    """Files that were ignored in a way that may surprise. `lengths` are the selected chains' numbers of turns."""
    warnings = list(submission.warnings)
    for id, files in sorted(submission.chains.items()):
        if id in lengths and (extra := [name for turn, name in sorted(files.names.items()) if turn > lengths[id]]):
            hint = "; if turn01 is the host, name that turn00 and renumber the rest" if len(extra) == 1 else ""
            warnings.append(f"{extra[0]} was ignored: {id} has {lengths[id]} turns{hint}")
        if id in lengths and set(files.names) == set(range(lengths[id])):
            warnings.append(f"{id} has turns 0 to {lengths[id] - 1}, but the first edit's output must be turn01")
    return warnings
