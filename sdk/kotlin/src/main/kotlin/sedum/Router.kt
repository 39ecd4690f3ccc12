package sedum

import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonNull
import kotlinx.serialization.json.JsonObject
import sedum.internal.Handle
import sedum.internal.Native
import sedum.internal.flag
import sedum.internal.long
import sedum.internal.string
import sedum.internal.stringOrNull
import sedum.internal.toObject
import sedum.internal.utf8
import sedum.internal.withProgress
import sedum.internal.workers
import java.io.File
import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds
import kotlin.time.DurationUnit

/**
 * Hands a request to a cloud where the device is unlikely to answer it well.
 *
 * @param url of an OpenAI-compatible API, such as `https://api.openai.com/v1`.
 * @param speechModel for transcripts. Without one, no sound ever leaves.
 * @param folder where calibrations are kept; by default, as for a [Store].
 * @param budgetTokens the most that this router may use, in and out.
 * @param timeout of silence from the cloud.
 * @param deadline for the cloud to start an answer, over all attempts. By default 45 seconds, or 5
 *   minutes while the cloud shows signs of life.
 * @param redact hides personal data and secrets from the cloud.
 * @param consent is asked before each hand-off, in the context of the reply's collector, and is
 *   cancelled with the reply. If it throws, nothing leaves and the reply throws the same.
 */
public class Router(
    url: String,
    model: String,
    apiKey: String? = null,
    speechModel: String? = null,
    folder: File? = null,
    budgetTokens: Long? = null,
    timeout: Duration = 20.seconds,
    deadline: Duration? = null,
    redact: Boolean = true,
    internal val consent: (suspend (HandOff) -> Boolean)? = null,
) : AutoCloseable {
    init {
        // The engine would take zero to mean no limit, or its default.
        require(budgetTokens == null || budgetTokens > 0) { "the budget must be positive" }
        require(timeout.isPositive() && deadline?.isPositive() != false) {
            "the times must be positive"
        }
    }

    internal val handle = Handle(
        "router",
        Native.createRouter(
            url = url.utf8(),
            model = model.utf8(),
            apiKey = apiKey.utf8(),
            speechModel = speechModel.utf8(),
            folder = folder.utf8(),
            budgetTokens = budgetTokens ?: 0,
            timeoutSeconds = timeout.toDouble(DurationUnit.SECONDS),
            deadlineSeconds = deadline?.toDouble(DurationUnit.SECONDS) ?: 0.0,
            flags = flag(!redact, NO_REDACTION),
            // The engine keeps the time. This only frees a connection that it has given up on.
            silence = (maxOf(timeout, deadline ?: (timeout * 3)) + 1.seconds).inWholeMilliseconds,
        ),
        ::releaseRouter,
    )

    /**
     * Readies the router to judge [model]'s answers. Without a [calibration] file it takes the one
     * in its folder, or fits a default one, which can take a minute.
     */
    public suspend fun prepare(
        model: Model,
        calibration: File? = null,
        onProgress: ProgressListener? = null,
    ): Unit = withProgress(onProgress) { sink ->
        handle.borrow { router ->
            model.handle.borrow { Native.prepare(router, it, calibration.utf8(), sink) }
        }
    }

    /** For the system's word on the network. A router starts out online. */
    public fun setOnline(isOnline: Boolean): Unit =
        handle.borrow { Native.setOnline(it, flag(isOnline, 1)) }

    public fun describe(): RouterInfo = RouterInfo(handle.borrow(Native::describeRouter).toObject())

    /** Replies that are under way go on. */
    override fun close(): Unit = handle.close()
}

private const val NO_REDACTION = 1

// On a worker, since it waits for requests that are still in flight.
private fun releaseRouter(pointer: Long) = workers.execute { Native.releaseRouter(pointer) }

/** A request that is about to leave the device. */
public class HandOff internal constructor(json: JsonObject) : JsonBacked(json) {
    public val url: String get() = json.string("url")
    public val reason: String get() = json.string("reason")

    /** What would be sent. */
    public val body: JsonElement get() = json["body"] ?: JsonNull
}

public class RouterInfo internal constructor(json: JsonObject) : JsonBacked(json) {
    public val host: String get() = json.string("host")
    public val model: String get() = json.string("model")
    public val usedTokens: Long get() = json.long("used_tokens")

    /** What now keeps requests on the device, if anything: `offline`, `budget` or `cloud_down`. */
    public val obstacle: String? get() = json.stringOrNull("obstacle")
}
