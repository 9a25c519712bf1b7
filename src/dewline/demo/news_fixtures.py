"""Fixture text for the demo's newspapers, bookshop and manual."""

from typing import NamedTuple


class NewsEvent(NamedTuple):
    age_days: float
    headlines: list[str]  # one per newspaper that covers the event
    report: str
    comments: list[str]  # blog sentences; braces delimit the anchor text


class Book(NamedTuple):
    isbn: str
    title: str


NEWSPAPERS = {
    "gazette": "The Saltmere Gazette",
    "courier": "Island Courier",
    "beacon": "The Evening Beacon",
    "wire": "Harbour Wire",
}

NEWS_EVENTS = [
    NewsEvent(
        0.5,
        [
            "Comet Halloway will be visible to the naked eye tonight",
            "Look north after dusk for Comet Halloway",
            "Street lamps go dark so that all can see Comet Halloway",
            "Retired postman’s Comet Halloway outshines the forecasts",
        ],
        "Comet Halloway, found in March by a retired postman with a home-made telescope, has "
        "brightened a hundredfold in a week. It stands low in the north for two hours after "
        "sunset, and will not return for 4,000 years.",
        [
            "We took a flask up the hill to see {Comet Halloway}, and forgot to drink it.",
            "Even from my back step, {Comet Halloway} has a tail as long as a thumb.",
            "Everything else can wait, because {Comet Halloway} will not.",
            "I never expected to be moved by a smudge, but {Comet Halloway} managed it.",
            "Clouds permitting, tonight belongs to {Comet Halloway}.",
            "The children stayed up for {Comet Halloway} and talked of nothing else at breakfast.",
            "Forty strangers stood silent on the quay under {Comet Halloway}.",
            "My photograph of {Comet Halloway} shows mostly chimney.",
            "Find somewhere dark and give {Comet Halloway} ten minutes.",
            "A postman beat every observatory to {Comet Halloway}, which delights me.",
            "Supper went cold while we stared at {Comet Halloway}.",
        ],
    ),
    NewsEvent(
        1.3,
        [
            "Brindle Causeway reopens after two years of repairs",
            "First bus crosses the rebuilt Brindle Causeway",
            "Queues and bunting as Brindle Causeway opens",
            "No toll on Brindle Causeway, council promises",
        ],
        "The Brindle Causeway opened to traffic at noon, two years after a storm cut it in three "
        "places. The new road stands a metre higher, and has culverts for the tide.",
        [
            "With the {Brindle Causeway} open again, the mainland is twelve minutes away.",
            "I walked the {Brindle Causeway} at sunrise, before the lorries found it.",
            "Oddly, I shall miss the ferry now that the {Brindle Causeway} is back.",
            "Whoever surfaced the {Brindle Causeway} deserves a medal.",
            "Deliveries come daily once more, thanks to the {Brindle Causeway}.",
            "Half the island drove over the {Brindle Causeway} merely to turn round.",
            "Let us hope the {Brindle Causeway} stands up to February.",
            "They have given the {Brindle Causeway} a cycle lane at last.",
        ],
    ),
    NewsEvent(
        0.3,
        [
            "A walrus has moved into the lifeboat station",
            "Lifeboat crew yields its slipway to a walrus",
            "Keep your distance from the walrus, vets plead",
            "Sleeping walrus sinks second dinghy",
        ],
        "A young walrus hauled out on the lifeboat slipway on Tuesday, and shows no sign of "
        "leaving. The crew is launching from the beach until it does.",
        [
            "Naturally I went to look at {the walrus}, who was asleep.",
            "You can smell {the walrus} well before you see him.",
            "Our neighbour has lost a dinghy to {the walrus} and bears no grudge.",
            "I admire how little {the walrus} cares for our timetable.",
            "Please leave {the walrus} in peace; he has swum a long way.",
            "The bakery already sells a bun shaped like {the walrus}.",
        ],
    ),
    NewsEvent(
        2.1,
        [
            "Lost Quillfeather manuscript turns up in a tea chest",
            "Library confirms that Quillfeather pages are genuine",
            "Did Quillfeather finish her last novel after all?",
        ],
        "Three hundred pages in the hand of the novelist Ada Quillfeather have been found in an "
        "attic on Net Lane. The library will show them from next month.",
        [
            "A new {Quillfeather} after ninety years is more than I dared hope for.",
            "I am rereading all of {Quillfeather} to be ready.",
            "Since the {Quillfeather} find I have searched our own attic twice.",
            "Perhaps {Quillfeather} hid it for a good reason.",
            "My mother always swore that {Quillfeather} had written an ending.",
        ],
    ),
    NewsEvent(
        1.8,
        [
            "Tidal turbine powers the island for a whole day",
            "Diesel generators fall silent as turbine takes over",
            "Bills may drop if turbine trial holds",
        ],
        "For twenty-four hours every kettle on Saltmere ran on the tide. Engineers will now raise "
        "the turbine to inspect its blades.",
        [
            "This post was typed on power from {the turbine}.",
            "I doubted {the turbine}, and am glad to be wrong.",
            "Without the generators you can hear the sea, for which thank {the turbine}.",
            "Somebody should ask the porpoises about {the turbine}.",
        ],
    ),
]
# Older headlines, which form the baseline for burst detection.
BACKGROUND_HEADLINES = [
    "Ferry timetable changes for the winter",
    "School choir wins on the mainland",
    "Harbour dredging is put off again",
    "Record marrow disqualified at the show",
    "Lighthouse keeper’s cottage is for sale",
    "Fog closes the airstrip for a third day",
    "Library will open on Sundays",
    "Rowing club marks its centenary",
    "New doctor arrives in spring",
    "Herring catch is the best in a decade",
    "Post office saved by its customers",
    "Town clock stops at ten past four",
    "Sheep found aboard the morning ferry",
    "Cinema reopens with forty seats",
    "Bell ringers seek younger arms",
    "Sea wall needs urgent work, survey finds",
]
FILLER_SENTENCES = [
    "The council will discuss the matter when it next meets.",
    "Residents who spoke to this paper were mostly in favour.",
    "A spokeswoman said that more would be known by the end of the week.",
    "It is the first time in living memory that this has happened.",
    "The harbourmaster declined to comment.",
    "Notices have gone up outside the town hall.",
    "Nobody could say what it will cost.",
    "Visitors are advised to check before they travel.",
]

# Fictional ISBNs with valid check digits.
BOOKS = [
    Book("9786700000014", "The Tide Tables, by Ada Quillfeather"),
    Book("9786700000021", "A Comet Watcher’s Year, by Tom Halloway"),
    Book("9786700000038", "Mend It Twice, by Ines Marlin"),
    Book("9786700000045", "Bread and Weather, by Osric Pell"),
    Book("9786700000052", "Songs for Small Harbours, by June Teal"),
    Book("9786700000069", "The Otter’s Almanac, by Bram Sedge"),
]

MANUAL_CHAPTERS = {
    "Installing": "Unpack the archive and run tidewatch setup. It needs a serial port for the "
    "gauge, and about 20 MB of disk for each year of readings.",
    "Calibrating the gauge": "Hold the float at the brass datum mark and press the red button. "
    "Calibrate again after every storm, and whenever the battery is changed.",
    "Predicting tides": "Predictions need 29 days of readings, so that a whole cycle of springs "
    "and neaps has been seen. They are then good to within five centimetres.",
    "Flood warnings": "A warning is sent when the level is expected to pass 4.2 metres within six "
    "hours. Warnings go by text message to at most ten numbers.",
    "Exporting readings": "The export command writes one row for each minute, with the time, the "
    "height and the water temperature. Gaps are left empty.",
    "Troubleshooting": "A flat line nearly always means weed around the float. If the readings "
    "jump, look for a crab in the stilling well.",
}

# (site, path) -> the (old, new) text replacement applied in each later revision.
EDITS = {
    ("gazette", "/news/comet-halloway-will-be-visible-to-the-naked-eye-tonight"): [
        (
            "will not return for 4,000 years.",
            "will not return for 6,500 years, astronomers now say.",
        ),
        ("for two hours after sunset", "from dusk until nearly midnight"),
    ],
    ("beacon", "/news/keep-your-distance-from-the-walrus-vets-plead"): [
        ("shows no sign of leaving", "has since been joined by a second"),
    ],
    ("courier", "/news/first-bus-crosses-the-rebuilt-brindle-causeway"): [
        ("has culverts for the tide.", "has culverts for the tide and a lane for bicycles."),
        ("at noon, two years", "an hour late, two years"),
    ],
    ("books", "/"): [("Postage is free on the island", "Postage now costs two pounds")],
}
