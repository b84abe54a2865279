import pytest

from collector.objects.version import is_distribution, parse_version


@pytest.mark.parametrize(
    ("text", "release", "suffix"),
    [
        ("1.30", "v1.30", ""),
        ("1.30.2", "v1.30.2", ""),
        (" V1.30.2\n", "v1.30.2", ""),
        ("v1.30.2-eks-1a2b3c4", "v1.30.2", "-eks-1a2b3c4"),
        ("v1.19.8-eks-1-19-4", "v1.19.8", "-eks-1-19-4"),
        ("v1.30.2+k0s.0", "v1.30.2", "+k0s.0"),
        ("v1.30.2-k0s.0", "v1.30.2", "-k0s.0"),
        ("v1.30.2+rke2r1", "v1.30.2", "+rke2r1"),
        ("v1.30.2-rancher1-1", "v1.30.2", "-rancher1-1"),
        ("1.30.2-gke.1234", "v1.30.2", "-gke.1234"),
        ("v1.33.6+vmware.1-fips", "v1.33.6", "+vmware.1-fips"),
        ("v1.31.0-rc.0", "v1.31.0-rc.0", ""),
        ("v1.22.0-rc.0+75ee307", "v1.22.0-rc.0", "+75ee307"),
        ("4.17.0", "4.17.0", ""),
        ("4.17.0-ec.0", "4.17.0-ec.0", ""),
    ],
)
def test_a_spelling_is_split_into_its_release_and_its_vendor_suffix(text, release, suffix):
    version = parse_version(text)
    assert (version.release, version.suffix) == (release, suffix)


@pytest.mark.parametrize(
    "text",
    [None, "", "+k0s.0", "latest", "v1", "1.x", "1.30.2.1", "v1.30.2 or so", "\uff11.30", "1." + "9" * 50],
)
def test_text_that_is_no_version_is_not_read_as_one(text):
    assert parse_version(text) is None


@pytest.mark.parametrize(
    "ascending",
    [
        [
            "v1.9.11",
            "1.30.9-gke.1",
            "v1.30.10",
            "v1.31.0-alpha.3",
            "v1.31.0-rc.2",
            "v1.31.0-rc.10",
            "v1.31.0",
        ],
        ["4.9.0", "4.16.0-0.nightly-2024-08-01-082745", "4.16.0-ec.2", "4.16.0-rc.0", "4.16.0", "4.16.1"],
    ],
)
def test_releases_sort_by_number_with_prereleases_first(ascending):
    assert sorted(set(ascending), key=lambda text: parse_version(text).order) == ascending


@pytest.mark.parametrize(
    ("left", "right", "order"),
    [
        ("v1.30.2-eks-1a2b3c4", "1.30.2", 0),
        ("1.30", "v1.30.9", 0),
        ("1.30", "v1.3.0", 1),
        ("v1.31.0-rc.0", "v1.31.0", -1),
    ],
)
def test_a_suffix_or_a_missing_patch_makes_no_difference_but_a_prerelease_does(left, right, order):
    assert parse_version(left).compare(parse_version(right)) == order


def test_any_major_but_one_is_a_distribution():
    assert [is_distribution(text) for text in ("4.17.0", "5.0", "v1.30.4", "latest")] == [
        True,
        True,
        False,
        False,
    ]
