package sedum

import kotlinx.serialization.json.Json
import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonNull
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.decodeFromJsonElement
import sedum.internal.boolean
import sedum.internal.child
import sedum.internal.children
import sedum.internal.double
import sedum.internal.doubleOrNull
import sedum.internal.int
import sedum.internal.string
import sedum.internal.stringOrNull
import kotlin.time.Duration
import kotlin.time.Duration.Companion.milliseconds

/** A whole answer. */
public class Completion internal constructor(json: JsonObject) : JsonBacked(json) {
    public val text: String get() = json.string("text")
    public val reasoning: String? get() = json.stringOrNull("reasoning")
    public val toolCalls: List<ToolCall> get() = json.children("tool_calls").map(::ToolCall)

    /** `stop`, `tool_calls`, `length`, `cancelled`, or a cloud's `content_filter`. */
    public val finishReason: String get() = json.string("finish_reason")

    /** Whether it was the context that set the length. */
    public val isContextFull: Boolean get() = json.boolean("context_full")

    /** How many were left out to fit the context. */
    public val droppedMessages: Int get() = json.int("dropped_messages")

    /** The seed that repeats this answer. */
    public val seed: Long? get() = json.stringOrNull("seed")?.toBigIntegerOrNull()?.toLong()
    public val usage: Usage get() = Usage(json.child("usage"))
    public val timings: Timings get() = Timings(json.child("timings"))
    public val route: RouteInfo get() = RouteInfo(json.child("route"))

    /** Whether it answers a private conversation. Its [message] is then private too. */
    public val isPrivate: Boolean get() = json.boolean("private")

    /** The answer as a turn of the conversation, to send back with the next request. */
    public val message: Message
        get() {
            var message = Message.assistant(text, toolCalls)
            reasoning?.let { message = message.with("reasoning_content", JsonPrimitive(it)) }
            return if (isPrivate) message.asPrivate() else message
        }

    /** Reads an answer that was given a [ResponseFormat]. */
    public inline fun <reified T> decode(format: Json = Json): T = format.decodeFromString(text)
}

public class ToolCall internal constructor(json: JsonObject) : JsonBacked(json) {
    public val id: String get() = json.string("id")
    public val name: String get() = json.string("name")
    public val arguments: JsonElement get() = json["arguments"] ?: JsonNull

    /** Reads the arguments. */
    public inline fun <reified T> decode(format: Json = Json): T =
        format.decodeFromJsonElement(arguments)
}

public class Usage internal constructor(json: JsonObject) : JsonBacked(json) {
    public val promptTokens: Int get() = json.int("prompt_tokens")

    /** Those of the prompt that were not computed again. */
    public val cachedTokens: Int get() = json.int("cached_tokens")
    public val completionTokens: Int get() = json.int("completion_tokens")
}

public class Timings internal constructor(json: JsonObject) : JsonBacked(json) {
    public val firstToken: Duration get() = json.double("first_token_ms").milliseconds
    public val prefillTokensPerSecond: Double get() = json.double("prefill_tps")
    public val decodeTokensPerSecond: Double get() = json.double("decode_tps")
}

/** Where something was answered, and why. */
public class RouteInfo internal constructor(json: JsonObject) : JsonBacked(json) {
    /** `device`, `cloud` or, of a transcript, `both`. */
    public val servedBy: String get() = json.string("served_by")
    public val code: String get() = json.string("code")
    public val reason: String get() = json.string("reason")

    /** The chance that the device's answer is good, if it was judged. */
    public val confidence: Double? get() = json.doubleOrNull("confidence")

    /** For [Router.report]. Only an answer of the device's with a [confidence] has one. */
    public val id: String? get() = json.stringOrNull("id")

    /** The body that left the device, if the request had `showSent`. */
    public val sent: String? get() = json.stringOrNull("sent")
}
