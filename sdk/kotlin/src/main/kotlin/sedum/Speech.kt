package sedum

import kotlinx.serialization.json.JsonObject
import sedum.internal.EngineJob
import sedum.internal.Handle
import sedum.internal.child
import sedum.internal.children
import sedum.internal.double
import sedum.internal.inNativeOrder
import sedum.internal.string
import sedum.internal.stringOrNull
import java.io.File
import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds

public fun SpeechRequest(build: SpeechRequest.Builder.() -> Unit): SpeechRequest =
    SpeechRequest(JsonObject(SpeechRequest.Builder().apply(build).json.toMap()))

/** How to transcribe. Make one with `SpeechRequest { language = "de" }`. */
public class SpeechRequest(json: JsonObject) : JsonBacked(json) {
    public class Builder internal constructor() : RequestBuilder(JsonObject(emptyMap())) {
        /** Such as `de` or `en-GB`. Otherwise it is detected. */
        public var language: String? by stringKey("language")

        /** Writes English. */
        public var translate: Boolean? by booleanKey("translate")

        /** Names and spellings to expect. */
        public var prompt: String? by stringKey("prompt")

        /** Gives timed phrases or words, as the model can. */
        public var timestamps: Boolean? by booleanKey("timestamps")

        /** If false, live sound gives only final text, which takes less power. */
        public var partials: Boolean? by booleanKey("partials")

        /** Seconds of silence that end an utterance, in the place of the usual rule. */
        public var pause: Double? by doubleKey("pause")

        /** A segment that is less sure than this may go to a router's cloud. */
        public var minConfidence: Double? by doubleKey("min_confidence")
    }
}

/** An audio file, in any of the common formats. */
public class Recording private constructor(number: Long) : AutoCloseable {
    internal val handle = Handle("recording", number)

    override fun close(): Unit = handle.close()

    public companion object {
        public suspend fun open(file: File): Recording =
            Recording(EngineJob("recording.open", "path" to file).await().handle)

        public suspend fun open(bytes: ByteArray): Recording =
            Recording(EngineJob("recording.open", data = bytes).await().handle)

        /** As for [Model.open], but at any offset. */
        public suspend fun open(descriptor: Int, offset: Long, length: Long): Recording {
            val job = EngineJob(
                "recording.open",
                "descriptor" to descriptor,
                "offset" to offset,
                "length" to length,
            )
            return Recording(job.await().handle)
        }
    }
}

/** Where live sound goes in. One thread pushes to it while a coroutine collects its [reply]. */
public class Listener internal constructor(number: Long, public val reply: Reply<Transcript>) :
    AutoCloseable {
    private val handle = Handle("listener", number)

    /**
     * Copies the first [count] interleaved samples, from -1 to 1, and never waits for the model.
     *
     * @return false if none was taken, because 30 seconds of sound are waiting already.
     */
    public fun push(samples: FloatArray, count: Int = samples.size): Boolean {
        require(count in 0..samples.size) { "there are ${samples.size} samples, not $count" }
        val bytes = ByteArray(count * Float.SIZE_BYTES)
        bytes.inNativeOrder().asFloatBuffer().put(samples, 0, count)
        try {
            EngineJob("listener.push", "listener" to handle, data = bytes).awaitBlocking()
        } catch (failure: SedumException) {
            if (failure.kind == ErrorKind.BUSY) return false
            throw failure
        }
        return true
    }

    /** The same for 16-bit samples. */
    public fun push(samples: ShortArray, count: Int = samples.size): Boolean {
        require(count in 0..samples.size) { "there are ${samples.size} samples, not $count" }
        return push(FloatArray(count) { samples[it] / FULL_SCALE })
    }

    /** Ends the sound. The reply goes on to give the last of its text. */
    public fun finish(): Unit = handle.close()

    /** Ends the sound, and cancels the reply. */
    override fun close() {
        reply.close()
        handle.close()
    }
}

private const val FULL_SCALE = 32768f

public class Transcript internal constructor(json: JsonObject) : JsonBacked(json) {
    /** Empty for live sound, whose text is only in its segments. */
    public val text: String get() = json.string("text")
    public val language: String? get() = json.stringOrNull("language")
    public val duration: Duration get() = json.double("duration").seconds

    /** `stop` or `cancelled`. */
    public val finishReason: String get() = json.string("finish_reason")

    /** What was wrong with a file that could be read only in part. */
    public val damage: String? get() = json.stringOrNull("damage")

    /** The times of any speech that the text lacks. */
    public val untranscribed: List<ClosedRange<Duration>>
        get() = json.children("untranscribed").map {
            it.double("start").seconds..it.double("end").seconds
        }
    public val route: RouteInfo get() = RouteInfo(json.child("route"))
}

public class Word internal constructor(json: JsonObject) : JsonBacked(json) {
    public val text: String get() = json.string("word")
    public val start: Duration get() = json.double("start").seconds
    public val end: Duration get() = json.double("end").seconds
}
