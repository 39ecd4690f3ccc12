#include "checkpoint/calibration_text.h"

#include <array>

namespace sedum {
namespace {

constexpr std::array<std::string_view, 7> kTurns = {
    "Who built the first lighthouses, and how did they work?",

    "The best known early lighthouse stood on the island of Pharos, off Alexandria, and was "
    "finished in about 280 BC under Ptolemy II. It was roughly 100 m (330 ft) tall, and a fire "
    "burned at its top until earthquakes brought it down. For centuries afterwards, keepers relied "
    "on wood, coal or tallow candles, although little of the light ever reached a ship. In 1823 "
    "the French engineer Augustin Fresnel installed a lens made of concentric glass prisms at "
    "Cordouan; sailors reported seeing its beam from more than twenty miles away. Governments "
    "soon adopted the design, and by the end of the war most stations had been automated.",

    "Thanks! Now write a Python function that counts words, and tell me what 17% of $2,450 is.",

    "```python\n"
    "def count_words(path: str) -> dict[str, int]:\n"
    "    counts = {}\n"
    "    with open(path) as file:\n"
    "        for word in file.read().lower().split():\n"
    "            counts[word] = counts.get(word, 0) + 1\n"
    "    return counts  # e.g. {\"the\": 12}\n"
    "```\n\n"
    "1. **Convert** the percentage: 17 / 100 = 0.17\n"
    "2. **Multiply**: 0.17 * 2450 = 416.5\n\n"
    "So the answer is $416.50.",

    "Translate \"the train leaves tomorrow morning\", then begin a story about it.",

    "- French: Le train part demain matin.\n"
    "- German: Der Zug fährt morgen früh ab.\n"
    "- Russian: Поезд уходит завтра утром.\n"
    "- Chinese: 火车明天早上出发。\n\n"
    "Mara hadn't slept. \"You're really going?\" her brother asked, kicking the suitcase. She "
    "wanted to say that she would be home by spring, but neither of them believed it, so she "
    "laughed and made him some tea instead. 🚂",

    "I feel tired and my doctor says my blood pressure is high. Cells need sodium, so why should I "
    "eat less salt? Is there a law, a study or a song that explains it?",
};

constexpr std::array<std::string_view, 6> kEvaluationTurns = {
    "What does a beekeeper do all year?",

    "Her year begins in late winter, when the colony is at its smallest. On the first mild "
    "afternoon she lifts each hive to judge its weight, since a light one must be fed before the "
    "willows flower. By May a strong queen lays some 1,500 eggs a day, and the danger is no longer "
    "hunger but crowding: half the bees may leave in a swarm. The movable frame, which Lorenzo "
    "Langstroth patented in Philadelphia in 1852, lets her give them room. Langstroth's hive is "
    "still the commonest in the United States, although Britain prefers the National.",

    "Here's a note from the club: \"Ingrid Halvorsen sold 36 jars at 7.50 each in Tromsø on 14 "
    "June, "
    "and Paulo sold 19.\" Who sold more, and how much did she take? Put it in JSON too.",

    "Ingrid Halvorsen sold more. She took 36 * 7.50 = 270, and Paulo sold 17 fewer jars.\n\n"
    "```json\n"
    "{\"seller\": \"Ingrid Halvorsen\", \"jars\": 36, \"total\": 270, \"place\": \"Tromsø\"}\n"
    "```",

    "¿Puedes recomendarme una película para esta noche?",

    "Claro. Try The Spirit of the Beehive (1973), directed by Víctor Erice. It is set in a "
    "Castilian "
    "village just after the Civil War, where a girl sees Frankenstein and goes looking for the "
    "monster. Critics were slow to praise it, but it later won a place among the great Spanish "
    "films.",
};

}  // namespace

std::span<const std::string_view> calibration_turns() { return kTurns; }
std::span<const std::string_view> evaluation_turns() { return kEvaluationTurns; }

}  // namespace sedum
