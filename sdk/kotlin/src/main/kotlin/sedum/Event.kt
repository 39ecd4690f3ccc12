package sedum

import kotlinx.serialization.json.JsonObject
import sedum.internal.SEDUM_EVENT_LOGPROBS
import sedum.internal.SEDUM_EVENT_PARTIAL
import sedum.internal.SEDUM_EVENT_PROGRESS
import sedum.internal.SEDUM_EVENT_REASONING
import sedum.internal.SEDUM_EVENT_RESTART
import sedum.internal.SEDUM_EVENT_SEGMENT
import sedum.internal.SEDUM_EVENT_TEXT
import sedum.internal.SEDUM_EVENT_TOOL_CALL
import sedum.internal.child
import sedum.internal.children
import sedum.internal.double
import sedum.internal.doubleOrNull
import sedum.internal.int
import sedum.internal.string
import sedum.internal.stringOrNull
import sedum.internal.toObject
import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds
import kotlin.time.Duration.Companion.seconds

/** A part of a [Reply]. This is not sealed, because more kinds may be added. */
public interface Event {
    /** The next piece of the answer, in whole characters. */
    public class Text internal constructor(public val text: String) : Event {
        override fun toString(): String = text
    }

    /** The next piece of the model's reasoning. */
    public class Reasoning internal constructor(public val text: String) : Event {
        override fun toString(): String = text
    }

    /** One token's log-probability, if the request asked for it. */
    public class Logprobs internal constructor(json: JsonObject) :
        JsonBacked(json),
        Event {
        public val token: String get() = json.string("token")
        public val logprob: Double get() = json.double("logprob")
        public val rivals: List<Logprobs> get() = json.children("top_logprobs").map(::Logprobs)
    }

    /** The start of a call, or the next piece of its arguments. [Completion] has whole calls. */
    public class ToolCallPiece internal constructor(json: JsonObject) :
        JsonBacked(json),
        Event {
        public val index: Int get() = json.int("index")

        /** Only in a call's first piece, as is [name]. */
        public val id: String? get() = json.stringOrNull("id")
        public val name: String? get() = json.stringOrNull("name")
        public val arguments: String get() = json.string("arguments")
    }

    /** All earlier events are void. Only a request with `restart` gets this. */
    public class Restart internal constructor(json: JsonObject) :
        JsonBacked(json),
        Event {
        public val code: String get() = json.string("code")
        public val reason: String get() = json.string("reason")
    }

    /** Final text that was heard, with its times on the recording's clock. */
    public class Segment internal constructor(json: JsonObject) :
        JsonBacked(json),
        Event {
        public val text: String get() = json.string("text")
        public val start: Duration get() = json.double("start").seconds
        public val end: Duration get() = json.double("end").seconds
        public val language: String? get() = json.stringOrNull("language")
        public val words: List<Word> get() = json.children("words").map(::Word)
        public val route: RouteInfo get() = RouteInfo(json.child("route"))

        /** Whisper's probability that there was no speech. */
        public val noSpeech: Double? get() = json.doubleOrNull("no_speech")

        /** Of the text. A high one shows repetition. */
        public val compressionRatio: Double get() = json.double("compression_ratio")
    }

    /** The text since the last segment. It replaces the partial text before it. */
    public class Partial internal constructor(json: JsonObject) :
        JsonBacked(json),
        Event {
        public val text: String get() = json.string("text")
        public val start: Duration get() = json.double("start").seconds
    }

    /** How much sound has been taken in. Live, it means that the model has caught up. */
    public class Progress internal constructor(json: JsonObject) :
        JsonBacked(json),
        Event {
        public val heard: Duration get() = json.double("audio_ms").milliseconds

        /** Of a recording, from 0 to 1. */
        public val share: Double? get() = json.doubleOrNull("share")
    }

    /** From an engine that is newer than this package. */
    public class Unknown internal constructor(public val kind: Int, public val data: String) : Event
}

internal fun eventOf(kind: Int, data: ByteArray): Event = when (kind) {
    SEDUM_EVENT_TEXT -> Event.Text(data.decodeToString())
    SEDUM_EVENT_REASONING -> Event.Reasoning(data.decodeToString())
    SEDUM_EVENT_LOGPROBS -> Event.Logprobs(data.toObject())
    SEDUM_EVENT_TOOL_CALL -> Event.ToolCallPiece(data.toObject())
    SEDUM_EVENT_RESTART -> Event.Restart(data.toObject())
    SEDUM_EVENT_SEGMENT -> Event.Segment(data.toObject())
    SEDUM_EVENT_PARTIAL -> Event.Partial(data.toObject())
    SEDUM_EVENT_PROGRESS -> Event.Progress(data.toObject())
    else -> Event.Unknown(kind, data.decodeToString())
}
