"""Stopwords, for queries and for trend detection."""

from functools import cache, lru_cache

from tantivy import Filter, TextAnalyzer, TextAnalyzerBuilder, Tokenizer

from dewline.analysis.analyzer import SNOWBALL_LANGUAGES

_ENGLISH = """
a about after again all also am an and any are as at be because been before being between both but
by can could did do does doing during each either for from had has have having he her here him his
how i if in into is it its just may me might more most much must my no nor not of on once only or
other our own same shall she should so some such than that the their them then there these they
this those through to too until upon us very was we were what when where whether which while who
whom why will with would you your
"""
ENGLISH_STOPWORDS = frozenset(_ENGLISH.split())

# Other languages use tantivy's lists. Those have accents, so they miss these folded words.
_FOLDED_STOPWORDS = {
    "danish": "nar ogsa pa vaere vaeret",
    "finnish": "etta han mina mita nama sina sita tama",
    "french": "a etaient etait etant ete etes meme",
    "german": "fur konnen konnte uber wahrend wurde wurden",
    "hungarian": "es igy mar meg ugy utan",
    "italian": "e perche piu sara",
    "norwegian": "a nar ogsa pa sa vaere vaert",
    "portuguese": "ate estao ha ja nao sao so tambem voce",
    "spanish": "estan habia mas tambien",
    "swedish": "ar da dar fran har nagon nagot nar pa sa",
}
_LANGUAGES_WITHOUT_LIST = frozenset({"arabic", "greek", "romanian", "tamil", "turkish"})

_OTHER_COMMON_WORDS = """
above against ago almost although always among another anyone anything aren around away back below
best better came cannot come comes coming couldn didn doesn don done down else enough even ever
every everyone everything few first get gets getting go goes going good got hasn haven hers however
isn itself know last least less let like ll look made make makes making many maybe myself need
never new next none nothing now off often one onto others out over per quite rather re really said
say says see seems since someone something still take thing things think though three time two
under up use used using ve via vs want wasn way well went whose within without won yes yet

aber als auch auf aus bei bis das dass dem den der des die diese dieser doch durch ein eine einem
einen einer er es für haben hat ich ihr im ist kann mehr mit nach nicht noch nur oder schon sein
sich sie sind über um und vom von vor wenn werden wie wir wird wurde zu zum zur

au aux avec ce ces cette comme dans de du elle en est et été être il ils je la le les leur mais ne
nous ont ou par pas plus pour qu que qui sa se ses son sont sur tout un une vous

al como con cuando del el ella esta este fue ha las lo los más muy para pero por sin sobre su sus
también una ao com da dos em foi mais mas na não nos os pela pelo ser uma

alla anche che dei della di gli ma nel non più sono aan bij dat een het maar met naar niet ook op
te van voor zijn att av det ett för och på som är

без бы был была было были вы да для до его если еще ещё же за из или их как когда ли мы на не нет
но об он она они от по при так также то только уже что чтобы это этот
"""

_CALENDAR = """
today tomorrow yesterday tonight morning afternoon evening day days week weeks weekend month year
monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thurs fri sat
mondays tuesdays wednesdays thursdays fridays saturdays sundays
january february march april june july august september october november december
jan feb mar apr jun jul aug sep sept oct nov dec
montag dienstag mittwoch donnerstag freitag samstag sonntag januar februar märz juni juli oktober
dezember lundi mardi mercredi jeudi vendredi samedi dimanche janvier février avril mai juin juillet
août septembre octobre novembre décembre lunes martes miércoles jueves viernes sábado domingo enero
febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre
понедельник вторник среда среду четверг пятница пятницу суббота субботу воскресенье
"""

_PARTICLES = "的了是在和也都就这那我你他她们曜"

# Words in any language that never name a topic. Queries do match most of them: `new`, `time`.
# Burst detection uses them while its baseline is short, and to trim the ends of phrases.
COMMON_WORDS = ENGLISH_STOPWORDS.union(_OTHER_COMMON_WORDS.split(), _CALENDAR.split(), _PARTICLES)


@lru_cache(maxsize=20_000)
def is_stopword(word: str, language: str) -> bool:
    """Return whether the folded `word` is a stopword in `language`, an ISO 639-1 code."""
    name = SNOWBALL_LANGUAGES.get(language)
    if name == "english":
        return word in ENGLISH_STOPWORDS
    if name is None or name in _LANGUAGES_WITHOUT_LIST:
        return False
    return word in _FOLDED_STOPWORDS.get(name, "").split() or not _get_filter(name).analyze(word)


@cache
def _get_filter(name: str) -> TextAnalyzer:
    return TextAnalyzerBuilder(Tokenizer.whitespace()).filter(Filter.stopword(name)).build()
