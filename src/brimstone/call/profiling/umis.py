"""The step that decides whether the UMIs are real, and then drops the sample's duplicates."""

from dataclasses import replace

import numpy as np

from brimstone.call.filters.duplicates import drop_duplicates
from brimstone.call.main_pass import without_seen
from brimstone.call.profiling.sampled import Sampled
from brimstone.library.profile import GIVEN, LibraryProfile
from brimstone.library.umis import is_sample_index


def find_umis(sampled: Sampled, profile: LibraryProfile) -> LibraryProfile:
    settings, reads = sampled.sample.settings, sampled.leaders()
    tagged = reads[reads["umi_size"] > 0]
    if settings.ignore_umis:
        profile = profile.decide("use_umis", False, GIVEN)
    elif tagged.size == 0:
        profile = profile.decide("use_umis", False, "no read has one")
        profile = replace(profile, has_umis=False)
    else:
        umis, groups = tagged["molecule"] ^ tagged["ends"], tagged["group"]
        is_index, is_clear = is_sample_index(umis, tagged["ends"], groups)
        evidence = (
            f"{tagged.size:,} of {reads.size:,} fragments have one, of {np.unique(umis).size:,} "
            f"kinds{', which recur as a sample index does' if is_index else ''}"
        )
        profile = profile.decide("use_umis", not is_index, evidence, clear=is_clear)
    if profile.use_umis and profile.copies > 1:
        profile = profile.decide("copies", 1.0, "the UMIs tell them")
    list(without_seen((it, drop_duplicates(settings, profile, it.rows)) for it in sampled.windows))
    return profile
