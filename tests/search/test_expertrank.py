"""ExpertRank and personalised ranking, on a small link graph about jaguars."""

import pytest
from search.corpus import import_pages, make_filler, make_page, search_urls

import dewline
from dewline.errors import DewlineError

CAT, CAR = "wildlife rainforest predator habitat", "engine saloon horsepower gearbox"
CATS = [f"cat{n}.org" for n in range(6)]
CARS = [f"car{n}.org" for n in range(6)]
FARM = [f"farm{n}.org" for n in range(15)]


def make_jaguar_page(site, words, links=()):
    return make_page(site, f"Jaguar {words} {make_filler(site, 12)}", links=links)


@pytest.fixture(scope="module")
def jaguar_collection(tmp_path_factory):
    with dewline.open(tmp_path_factory.mktemp("experts") / "data") as collection:
        import_pages(
            collection,
            *(make_jaguar_page(site, CAT) for site in CATS),
            *(make_jaguar_page(site, CAR) for site in CARS),
            # Every expert cites the last site of its field; each cites the famous one too.
            *(
                make_page(
                    f"{name}-links{n}.org",
                    make_filler(name + str(n)),
                    "Links",
                    [*cited, "famous.org"],
                )
                for name, sites in (("cat", CATS), ("car", CARS))
                for n, cited in enumerate([sites, sites[1:], [sites[0], *sites[4:]], sites[2::3]])
            ),
            make_page("famous.org", f"Portal of everything, jaguar too. {make_filler(0, 60)}"),
            *(
                make_page(f"fan{n}.org", make_filler(n), links=["famous.org", "x.org"])
                for n in range(40)
            ),
            make_jaguar_page("pushed.org", "pills casino loans lottery"),
            *(
                make_page(site, f"jaguar {make_filler(site, 30)}", links=[*FARM, "pushed.org"])
                for site in FARM
            ),
            *(make_page(f"wild.org/{n}", f"{CAT} {make_filler(n + 50, 9)}") for n in range(3)),
            *(make_page(f"motor.org/{n}", f"{CAR} {make_filler(n + 60, 9)}") for n in range(3)),
            make_page("quiet.org", make_filler(70), links=["car1.org"]),
        )
        yield collection


def test_expert_citations_outrank_global_popularity_and_link_farms(jaguar_collection):
    ranking = search_urls(jaguar_collection, "jaguar", limit=30)
    assert set(ranking[:2]) == {"cat5.org", "car5.org"}
    assert set(ranking[:12]) == {*CATS, *CARS}
    assert ranking.index("famous.org") > 12


def test_each_community_has_label_and_narrows_search(jaguar_collection):
    found = {
        frozenset(search_urls(jaguar_collection, item.query)): item
        for item in jaguar_collection.search("jaguar").refine
    }
    for sites, words in ((CATS, CAT), (CARS, CAR)):
        (item,) = (item for pages, item in found.items() if set(sites) <= pages)
        assert item.label in words
        assert item.size == jaguar_collection.search(item.query).total
        assert (
            jaguar_collection.search(item.query).total
            < jaguar_collection.search("jaguar").total / 2
        )


def test_label_is_not_taken_from_pages_that_refuse_the_use(tmp_path):
    with dewline.open(tmp_path / "data") as collection:
        import_pages(
            collection,
            *(make_jaguar_page(site, CAT, CATS) | {"usage": {"ai-input": False}} for site in CATS),
            *(make_jaguar_page(site, CAR, CARS) for site in CARS),
        )
        assert len(collection.search("jaguar").refine) == 2
        (item,) = collection.search("jaguar", use="ai-input").refine
        assert item.label in CAR


def test_total_of_partial_matches_counts_pages_with_required_word(jaguar_collection):
    response = jaguar_collection.search("jaguar casino +rainforest")
    assert response.total == len(CATS) + 3
    assert sum(response.facets["kind"].values()) == response.total


def test_resources_are_expert_link_collections(jaguar_collection):
    resources = [resource.url for resource in jaguar_collection.search("jaguar").resources]
    assert {"https://cat-links0.org/", "https://car-links0.org/"} <= set(resources)
    assert all("-links" in url for url in resources[:4])


def test_personalization_selects_word_sense(jaguar_collection):
    assert set(search_urls(jaguar_collection, "jaguar", for_site="wild.org")[:4]) <= set(CATS)
    assert set(search_urls(jaguar_collection, "jaguar", for_site="https://motor.org/")[:4]) <= set(
        CARS
    )


def test_personalization_uses_links_without_shared_words(jaguar_collection):
    assert search_urls(jaguar_collection, "jaguar", for_site="quiet.org")[0] in CARS
    assert search_urls(jaguar_collection, "jaguar", for_site="quiet.org").index("car1.org") < 3


def test_specific_query_is_not_personalized(jaguar_collection):
    query = "jaguar saloon gearbox"
    assert search_urls(jaguar_collection, query, for_site="wild.org") == search_urls(
        jaguar_collection, query
    )


def test_unknown_for_site_is_an_error(jaguar_collection):
    with pytest.raises(DewlineError, match=r"nobody\.org"):
        jaguar_collection.search("jaguar", for_site="nobody.org")


def test_similar_sites_share_words(jaguar_collection):
    assert {similar.site for similar in jaguar_collection.similar("wild.org", limit=6)} == set(CATS)


@pytest.mark.parametrize("query", ['"jaguar', "jaguar OR", "jaguar rainforest", "jaguar -engine"])
def test_every_refinement_has_pages_with_all_the_words(jaguar_collection, query):
    for item in jaguar_collection.search(query).refine:
        narrower = jaguar_collection.search(item.query)
        assert narrower.results[0].all_words
        assert sum(r.all_words for r in narrower.results) < jaguar_collection.search(query).total
