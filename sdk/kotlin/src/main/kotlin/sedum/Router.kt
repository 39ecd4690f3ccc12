package sedum

import kotlinx.serialization.json.JsonElement
import kotlinx.serialization.json.JsonNull
import kotlinx.serialization.json.JsonObject
import sedum.internal.EngineJob
import sedum.internal.Handle
import sedum.internal.boolean
import sedum.internal.children
import sedum.internal.double
import sedum.internal.int
import sedum.internal.long
import sedum.internal.string
import sedum.internal.stringOrNull
import sedum.internal.toObject
import java.io.File
import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds
import kotlin.time.DurationUnit

/** Hands a request to a cloud where the device is unlikely to answer it well. */
public class Router private constructor(
    number: Long,
    internal val silence: Duration?,
    internal val consent: (suspend (HandOff) -> Boolean)?,
) : AutoCloseable {
    internal val handle = Handle("router", number)

    /**
     * @param url of an OpenAI-compatible API, such as `https://api.openai.com/v1`.
     * @param speechModel for transcripts. Without one, no sound ever leaves.
     * @param folder where calibrations are kept; by default, as for a [Store].
     * @param budgetTokens the most that this router may use, in and out. Null means no limit, and
     *   with zero nothing is sent.
     * @param timeout of silence from the cloud.
     * @param deadline for the cloud to start an answer, over all attempts. By default 45 seconds,
     *   or 5 minutes while the cloud shows signs of life.
     * @param redact hides personal data and secrets from the cloud.
     * @param consent is asked before each hand-off, in the context of the reply's collector, and is
     *   cancelled with the reply. If it throws, nothing leaves and the reply throws the same.
     */
    public constructor(
        url: String,
        model: String,
        apiKey: String? = null,
        speechModel: String? = null,
        folder: File? = null,
        budgetTokens: Long? = null,
        timeout: Duration = 20.seconds,
        deadline: Duration? = null,
        redact: Boolean = true,
        consent: (suspend (HandOff) -> Boolean)? = null,
    ) : this(
        number = EngineJob(
            "router.create",
            "url" to url,
            "model" to model,
            "api_key" to apiKey,
            "speech_model" to speechModel,
            "folder" to folder,
            "budget_tokens" to budgetTokens,
            "timeout_seconds" to secondsOf(timeout),
            "deadline_seconds" to deadline?.let { secondsOf(it) },
            "redact" to redact,
            "asks_consent" to (consent != null),
        ).awaitBlocking().handle,
        // The engine keeps the time. This only frees a connection that it has given up on.
        silence = maxOf(timeout, deadline ?: (timeout * 3)) + 1.seconds,
        consent = consent,
    )

    /**
     * Readies the router to judge [model]'s answers. Without a [calibration] file it takes the one
     * in its folder, or the model's own. If there is none, it waits some seconds for a provisional
     * probe, and fits the real one in the background. Until that is ready, confidence is null.
     */
    public suspend fun prepare(
        model: Model,
        calibration: File? = null,
        onProgress: ProgressListener? = null,
    ) {
        prepare(model, calibration, background = true, onProgress = onProgress)
    }

    /** The same, but if [background] is false, a provisional probe is left as it is. */
    public suspend fun prepare(
        model: Model,
        calibration: File? = null,
        background: Boolean,
        onProgress: ProgressListener? = null,
    ) {
        EngineJob(
            "router.prepare",
            "router" to handle,
            "model" to model.handle,
            "calibration" to calibration,
            "background" to background,
        ).await(onProgress)
    }

    /** Says whether the device's answer was right, by the [RouteInfo.id] of a recent reply. */
    public suspend fun report(id: String, right: Boolean) {
        EngineJob("router.report", "router" to handle, "id" to id, "right" to right).await()
    }

    /** Corrects [model]'s calibration by its reports, and gives their number. */
    public suspend fun refit(model: Model, onProgress: ProgressListener? = null): Int {
        val job = EngineJob("router.refit", "router" to handle, "model" to model.handle)
        return job.await(onProgress).text.toObject().int("reports")
    }

    /** For the system's word on the network. A router starts out online. */
    public fun setOnline(isOnline: Boolean) {
        EngineJob("router.set_online", "router" to handle, "online" to isOnline).awaitBlocking()
    }

    public fun describe(): RouterInfo =
        RouterInfo(EngineJob("router.describe", "router" to handle).awaitBlocking().text.toObject())

    /** Replies that are under way go on. */
    override fun close(): Unit = handle.close()

    public companion object {
        /** A router that only gives replies a confidence. Calibrations are kept in [folder]. */
        public fun withoutCloud(folder: File? = null): Router {
            val made =
                EngineJob("router.create", "folder" to folder, "no_cloud" to true).awaitBlocking()
            return Router(number = made.handle, silence = null, consent = null)
        }
    }
}

private fun secondsOf(time: Duration): Double {
    // The engine would take zero to mean its default.
    require(time.isPositive()) { "the times must be positive" }
    return time.toDouble(DurationUnit.SECONDS)
}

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

    /** What now keeps requests on the device: `no_cloud`, `offline`, `budget` or `cloud_down`. */
    public val obstacle: String? get() = json.stringOrNull("obstacle")

    /** One for each model that the router has been prepared for. */
    public val calibrations: List<CalibrationState>
        get() = json.children("calibrations").map(::CalibrationState)
}

/** How far a model's calibration has come. */
public class CalibrationState internal constructor(json: JsonObject) : JsonBacked(json) {
    /** The model's identity. */
    public val model: String get() = json.string("model")

    /** Until it is, replies have no confidence. */
    public val isReady: Boolean get() = json.boolean("ready")

    /** From 0 to 1. */
    public val progress: Double get() = json.double("progress")

    /** What holds it up, if anything. */
    public val problem: String? get() = json.stringOrNull("problem")
}
