"""The attacker's embeddings are kept only for the same pictures, models and anonymizer."""

from itertools import count

import numpy as np

from veilwing.anonymizer.privacy.gallery_cache import GalleryCache


def test_embeddings_are_computed_again_unless_all_that_decides_them_is_the_same(photo, tmp_path, monkeypatch):
    monkeypatch.setenv("VEILWING_CACHE", str(tmp_path))
    calls = count()

    def compute():
        return [np.array([next(calls)])] * 12

    def result(cache, image=photo):
        return [each("faces", [image], compute)[11].item() for each in (cache.clear, cache.anonymized)]

    assert result(GalleryCache("dlib", "blur")) == result(GalleryCache("dlib", "blur")) == [0, 1]
    assert result(GalleryCache("dlib", "solid")) == [0, 2]
    assert result(GalleryCache("sface", "blur")) == [3, 4]
    assert result(GalleryCache("dlib", "blur"), photo[::-1]) == [5, 6]
    stored = set(tmp_path.iterdir())
    assert [result(GalleryCache("dlib")) for _ in range(2)] == [[0, 7], [0, 8]]  # a plug-in
    assert result(GalleryCache()) == [9, 10] and set(tmp_path.iterdir()) == stored  # real people
