"""What the synthetic voices say. All of it is model-written."""

# No constant of the engine was chosen on these commands or these names.
COMMANDS = (
    "Set a timer for twenty five minutes.",
    "Turn on the bedroom light.",
    "What is the capital of Australia?",
    "Remind me to water the plants on Saturday.",
    "Switch the kitchen light off, please.",
    "How far away is the moon?",
    "Put bread and butter on the list.",
    "Start a timer for three minutes.",
    "Tell me a joke about cats.",
    "Open the garage door.",
    "What day of the week is it today?",
    "Make it a little warmer in here.",
    "Who painted the ceiling of the Sistine Chapel?",
    "Move my meeting to next Tuesday.",
    "Where is the nearest train station?",
    "Skip this song.",
    "Do I need an umbrella today?",
    "Call my mother on her mobile.",
    "Turn off the television and lock the back door.",
    "How do you say good morning in French?",
)

_NAMES = """Saoirse Wojciech Chukwuemeka Tsukamoto Nomvula Lindqvist Itzel Grzegorz Priyanka Adeyemi
Solveig Jablonski Radoslav Vandersloot Anastasiya Dlamini Eilidh Fujiwara Ngozi Kristofferson
Brixola Novandra Zephyrix Calvantis Trelvio Orbexa Postgres Terraform Metformin Sertraline
Levothyroxine Echeveria Jellyfin Syncthing Revolut Vinted Deezer Xiaomi Huawei Ouagadougou"""
NAMES = _NAMES.split()
CARRIERS = (
    "Please send the report to {} before lunch.",
    "I was just reading about {} this morning.",
    "Can you find my notes on {}?",
    "{} came up in the meeting again.",
)
