"""Fixture text for the demo's blogs, set on the fictional island of Saltmere."""

from typing import NamedTuple


class BlogCommunity(NamedTuple):
    """A group of blogs that link to each other.

    Three communities use "jaguar" in different senses.
    """

    tag: str
    blogs: dict[str, str]  # blog title by subdomain
    subjects: list[str]
    sentences: list[str]
    jaguar_titles: list[str]
    jaguar_sentences: list[str]
    jaguar_hub_title: str = ""  # title of a post that links to every jaguar post


COMMUNITIES = [
    BlogCommunity(
        "wildlife",
        {
            "wren": "Wren’s Field Notes",
            "pawprint": "Pawprint",
            "hedgerow": "The Hedgerow Diaries",
            "lowtide": "Low Tide",
        },
        [
            "otters",
            "barn owls",
            "rock pools",
            "moth traps",
            "hedgehogs",
            "nest boxes",
            "grey seals",
            "dormice",
        ],
        [
            "The dew was still on the grass when I reached the hide.",
            "Fresh tracks crossed the mud below the old sluice.",
            "A heron watched the whole business from the far bank.",
            "Binoculars matter much less than sitting still.",
            "The count is up on last spring, though the marsh is drier.",
            "By dusk the reeds were loud with warblers.",
            "My notebook came home wetter than I did.",
            "The warden thinks that the mild winter explains it.",
        ],
        [
            "A jaguar on the riverbank at dawn",
            "How a jaguar hunts in the flooded forest",
            "Telling one jaguar from another by its spots",
            "Three weeks of jaguar camera traps",
            "Why the jaguar likes to swim",
            "A jaguar and her cubs",
            "Corridors that let the jaguar roam",
            "Reading jaguar tracks in river sand",
        ],
        [
            "Of all the big cats, the jaguar has the strongest bite for its size.",
            "The jaguar waited under the bank for an hour, as only big cats can.",
            "Unlike most big cats, a jaguar takes to the water gladly.",
            "Big cats need room, and one jaguar may patrol a whole valley of rainforest.",
            "No other big cats share this forest, so every jaguar print is unmistakable.",
        ],
        "A naturalist’s jaguar reading list",
    ),
    BlogCommunity(
        "motoring",
        {
            "oilyrag": "The Oily Rag",
            "overdrive": "Overdrive",
            "sparkplug": "Spark Plug",
            "backroads": "Back Roads",
        },
        [
            "carburettors",
            "drum brakes",
            "rust",
            "wire wheels",
            "gearboxes",
            "hill climbs",
            "dynamos",
            "chrome",
        ],
        [
            "The garage was too cold for the paint to dry.",
            "Every bolt that I touched had seized years ago.",
            "It started on the third try, in a cloud of blue smoke.",
            "The workshop manual allows an hour, and it took me two weekends.",
            "A club member had the right gasket in a biscuit tin.",
            "On the coast road the oil pressure held steady.",
            "Label each part as it comes off, and photograph the rest.",
            "The torque wrench has paid for itself twice.",
        ],
        [
            "Waking a barn-find Jaguar",
            "Rebuilding a Jaguar straight-six",
            "What to check before you buy an old Jaguar",
            "A Jaguar on the coast road",
            "New leather for a tired Jaguar",
            "Why my Jaguar overheats",
            "The true cost of running a Jaguar",
            "Rewiring a Jaguar saloon",
        ],
        [
            "Among classic cars, a Jaguar gives the most grace for the money.",
            "Classic cars all leak, but a Jaguar marks its ground with style.",
            "Parts for a Jaguar are easier to find than for most classic cars.",
            "I have owned six classic cars, and only the Jaguar engine made me grin.",
            "Like all classic cars, the Jaguar rusts from the sills upward.",
        ],
        "Every Jaguar repair guide worth keeping",
    ),
    BlogCommunity(
        "music",
        {
            "fretwork": "Fretwork",
            "feedback": "Feedback Loop",
            "tremolo": "Tremolo Arm",
            "openmic": "Open Mic",
        },
        [
            "valve amps",
            "sea shanties",
            "fuzz pedals",
            "tape echo",
            "busking",
            "scales",
            "ukuleles",
            "drums",
        ],
        [
            "We rehearse on Tuesdays above the chandler’s shop.",
            "The neighbours have asked for more ballads.",
            "One microphone in the middle of the room beat four up close.",
            "Slow practice is dull, and nothing else works.",
            "The second take had the mistakes, and also the feeling.",
            "Eleven people came, and nine of them stayed.",
            "A metronome is a truthful and unwelcome friend.",
            "The chorus arrived whole while I was washing up.",
        ],
        [
            "Setting up the bridge on a Jaguar",
            "What all those Jaguar switches do",
            "A Jaguar through a spring reverb",
            "Heavier strings for a short-scale Jaguar",
            "Rewinding Jaguar pickups",
            "My first gig with the Jaguar",
            "Keeping a Jaguar in tune",
            "Surf tones from a borrowed Jaguar",
        ],
        [
            "Offset guitars reward patience, and the Jaguar most of all.",
            "The Jaguar is the brightest of the offset guitars.",
            "As on other offset guitars, the Jaguar saddles rattle until you shim the neck.",
            "I came to offset guitars late, by way of a sunburst Jaguar.",
            "Nothing else among offset guitars chimes like a Jaguar on its lead circuit.",
        ],
        "Links for a new Jaguar player",
    ),
    BlogCommunity(
        "kitchen",
        {
            "crumb": "Crumb",
            "allotment": "Plot Nineteen",
            "saltpan": "The Salt Pan",
            "secondhelping": "Second Helping",
        },
        [
            "sourdough",
            "rhubarb",
            "smoked mackerel",
            "compost",
            "marmalade",
            "broad beans",
            "pickles",
            "rye",
        ],
        [
            "Weigh everything, and trust the oven less than your nose.",
            "The slugs took a third, which seems to be the going rate.",
            "My grandmother did this without a recipe or a clock.",
            "It keeps for a week, though it has never had to.",
            "A pinch of salt at the end does more than a spoonful at the start.",
            "The kitchen windows were steamed up all afternoon.",
            "Leave it overnight somewhere cool.",
            "The market had them cheap, so I bought far too many.",
        ],
        [],
        [],
    ),
]

TITLE_TEMPLATES = [
    "Notes on {}",
    "What I got wrong about {}",
    "A beginner’s week with {}",
    "In praise of {}",
    "The trouble with {}",
    "Ten years of {}",
    "Is there a future in {}?",
    "Second thoughts on {}",
]
REACTION_TITLE_TEMPLATES = ["On {}", "About {}", "Me and {}", "More on {}", "And now, {}", "So, {}"]
OPENING_TEMPLATES = [
    "I have been meaning to write about {} for months.",
    "A reader asked about {}, so here is what I know.",
    "This year I resolved to take {} seriously.",
    "Nobody warned me how much time {} would take.",
    "There is more to {} than the books admit.",
]
CITATION_TEMPLATES = [  # braces delimit the anchor text
    "I learned most of this from {a neighbour’s post}.",
    "For another view, read {this one}.",
    "Do not miss {the longer account}, which goes further.",
    "It was {a friend’s piece} that got me started.",
    "Compare {these results}, which were better than mine.",
]
