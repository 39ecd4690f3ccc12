package sedum

import kotlinx.serialization.json.JsonArray
import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.JsonPrimitive
import kotlinx.serialization.json.jsonArray
import kotlinx.serialization.json.jsonObject
import kotlinx.serialization.json.jsonPrimitive
import sedum.internal.children

public fun ChatRequest(build: ChatRequest.Builder.() -> Unit): ChatRequest =
    ChatRequest(JsonObject(emptyMap())).copy(build)

/** A conversation, and how to answer it. Make one with `ChatRequest { user("Hello") }`. */
public class ChatRequest internal constructor(json: JsonObject, internal val images: List<Image>) :
    JsonBacked(json) {
    /** From a request in OpenAI's shape. */
    public constructor(json: JsonObject) : this(json, emptyList())

    public val messages: List<Message> get() = json.children("messages").map { Message(it, images) }

    /** This request with changes, such as the conversation's next turns. */
    public fun copy(change: Builder.() -> Unit): ChatRequest = Builder(this).apply(change).build()

    public class Builder internal constructor(from: ChatRequest) : RequestBuilder(from.json) {
        private var images = from.images

        public var messages: List<Message>
            get() = build().messages
            set(value) {
                json["messages"] = JsonArray(value.map { it.json })
                images = value.flatMap { it.images }.distinct()
            }

        /** Instead of [messages]: raw text to continue. */
        public var prompt: String? by stringKey("prompt")
        public var maxTokens: Int? by intKey("max_tokens")

        /** The answer ends before the first of these. */
        public var stop: List<String>? by Key(
            "stop",
            { stop -> (stop as? JsonArray ?: listOf(stop)).map { it.jsonPrimitive.content } },
            { stop -> JsonArray(stop.map { JsonPrimitive(it) }) },
        )

        /** Zero takes the best token. */
        public var temperature: Double? by doubleKey("temperature")
        public var topK: Int? by intKey("top_k")
        public var topP: Double? by doubleKey("top_p")
        public var minP: Double? by doubleKey("min_p")
        public var repetitionPenalty: Double? by doubleKey("repetition_penalty")
        public var presencePenalty: Double? by doubleKey("presence_penalty")
        public var frequencyPenalty: Double? by doubleKey("frequency_penalty")
        public var seed: Long? by Key(
            "seed",
            { it.jsonPrimitive.content.toBigInteger().toLong() },
            { JsonPrimitive(it) },
        )

        /** Asks for [Event.Logprobs], with this many rivals. */
        public var topLogprobs: Int? by intKey("top_logprobs")

        public var responseFormat: ResponseFormat? by
            Key("response_format", { ResponseFormat(it.jsonObject) }, { it.json })
        public var tools: List<Tool>? by Key(
            "tools",
            { tools -> tools.jsonArray.map { Tool(it.jsonObject) } },
            { tools -> JsonArray(tools.map { it.json }) },
        )
        public var toolChoice: ToolChoice? by Key("tool_choice", ::ToolChoice) { it.json }
        public var parallelToolCalls: Boolean? by booleanKey("parallel_tool_calls")

        /** Variables for the chat template, such as `enable_thinking`. */
        public var templateVariables: JsonObject? by
            Key("chat_template_kwargs", { it.jsonObject }, { it })

        /** Leaves out the oldest turns if they do not fit the context. */
        public var truncate: Boolean? by Key(
            "truncation",
            { it.jsonPrimitive.content == "auto" },
            { JsonPrimitive(if (it) "auto" else "disabled") },
        )

        /** Lets a router change sides late. Collect [Reply.events], and heed [Event.Restart]. */
        public var restart: Boolean? by booleanKey("restart")

        /** Puts the body that left the device in [RouteInfo.sent]. */
        public var showSent: Boolean? by booleanKey("show_sent")

        /** Cached state is reused only by requests that have the same key. */
        public var promptCacheKey: String? by stringKey("prompt_cache_key")

        /** The name of a LoRA adapter that was added to the model. */
        public var adapter: String? by stringKey("adapter")

        /** Such as `none`, `low` or `high`. */
        public var reasoningEffort: String? by stringKey("reasoning_effort")

        public fun system(text: String) {
            messages += Message.system(text)
        }

        public fun user(text: String, vararg images: Image) {
            messages += Message.user(text, *images)
        }

        internal fun build() = ChatRequest(JsonObject(json.toMap()), images)
    }
}
