package sedum

import kotlinx.serialization.json.JsonObject
import kotlinx.serialization.json.int
import kotlinx.serialization.json.jsonPrimitive
import sedum.internal.EngineJob
import sedum.internal.Handle
import sedum.internal.boolean
import sedum.internal.inNativeOrder
import sedum.internal.int
import sedum.internal.long
import sedum.internal.string
import sedum.internal.toArray
import sedum.internal.toObject
import java.io.File

/** An open `.sedum` file. Its sessions, indexes and running replies outlive its closing. */
public class Model private constructor(number: Long) : AutoCloseable {
    internal val handle = Handle("model", number)

    /** @param context in tokens; by default the model's own, or what the memory ceiling allows. */
    public suspend fun newSession(context: Int? = null): Session =
        Session(start("session.create", "context" to context).await())

    public suspend fun describe(): ModelInfo =
        ModelInfo(start("model.describe").await().text.toObject())

    /** Reads the whole file, and checks every checksum. */
    public suspend fun verify() {
        start("model.verify").await()
    }

    /**
     * @param addSpecial adds what the model puts around raw text, such as BOS.
     * @param plain keeps text that spells a control token as text.
     */
    public suspend fun tokenize(
        text: String,
        addSpecial: Boolean = false,
        plain: Boolean = false,
    ): IntArray {
        val job =
            start("model.tokenize", "text" to text, "add_special" to addSpecial, "plain" to plain)
        return job.await().text.toArray().map { it.jsonPrimitive.int }.toIntArray()
    }

    /** A character that the tokens end inside of becomes U+FFFD. */
    public suspend fun detokenize(tokens: IntArray): String =
        start("model.detokenize", "tokens" to tokens).await().bytes.decodeToString()

    /**
     * @param promptName one of the model's prompts, such as `query` or `document`.
     * @param prompt instead, text of your own to go before each text.
     * @param dimensions keeps only this many of each vector's first values.
     * @param truncate cuts a text that is too long, instead of failing.
     * @param normalize gives unit vectors, even if the model does not.
     */
    public suspend fun embed(
        texts: List<String>,
        promptName: String? = null,
        prompt: String? = null,
        dimensions: Int? = null,
        truncate: Boolean = false,
        normalize: Boolean = false,
        onProgress: ProgressListener? = null,
    ): Embeddings {
        val count = texts.size
        val embedded = start(
            "model.embed",
            "texts" to texts,
            "prompt_name" to promptName,
            "prompt" to prompt,
            "dimensions" to dimensions,
            "truncate" to truncate,
            "normalize" to normalize,
        ).await(onProgress)
        return Embeddings(embedded.text.toObject(), embedded.bytes, count)
    }

    /** With a [router] that has a speech model, unsure segments may go to its cloud. */
    public fun transcribe(
        recording: Recording,
        request: SpeechRequest = SpeechRequest {},
        router: Router? = null,
    ): Reply<Transcript> = transcribeFrom("recording" to recording.handle, request, router)

    public fun transcribe(
        file: File,
        request: SpeechRequest = SpeechRequest {},
        router: Router? = null,
    ): Reply<Transcript> = transcribeFrom("path" to file, request, router)

    /** Starts to transcribe live sound. */
    public suspend fun listen(
        request: SpeechRequest = SpeechRequest {},
        router: Router? = null,
        sampleRate: Int = 16_000,
        channels: Int = 1,
    ): Listener {
        val format = arrayOf("sample_rate" to sampleRate, "channels" to channels)
        val job = startSpeech("model.listen", request, router, *format)
        try {
            val started = job.checked(job.next())
            return Listener(started.handle, Reply(lazyOf(job), router, ::Transcript))
        } catch (failure: Throwable) {
            job.close()
            throw failure
        }
    }

    /** For heat or the background: work sleeps where it is. It can still be cancelled. */
    public fun pause() {
        start("model.pause").awaitBlocking()
    }

    public fun resume() {
        start("model.resume").awaitBlocking()
    }

    /** A LoRA adapter as PEFT saves it. A request chooses it by this name, as its `adapter`. */
    public suspend fun addAdapter(name: String, folder: File) {
        start("model.add_adapter", "name" to name, "folder" to folder).await()
    }

    public suspend fun removeAdapter(name: String) {
        start("model.remove_adapter", "name" to name).await()
    }

    /** A smaller model with the same tokenizer, which speeds replies up and never changes them. */
    public suspend fun setDraft(draft: Model?) {
        start("model.set_draft", "draft" to draft?.handle).await()
    }

    /** Uses fewer threads than the model was opened with. Null goes back to all of them. */
    public fun setThreads(threads: Int?) {
        start("model.set_threads", "threads" to threads).awaitBlocking()
    }

    /** Also resumes the model, since nothing else could afterwards. */
    override fun close(): Unit = handle.close()

    private fun start(operation: String, vararg arguments: Pair<String, Any?>) =
        EngineJob(operation, "model" to handle, *arguments)

    private fun transcribeFrom(
        source: Pair<String, Any>,
        request: SpeechRequest,
        router: Router?,
    ): Reply<Transcript> {
        val job = lazy { startSpeech("model.transcribe", request, router, source) }
        return Reply(job, router, ::Transcript)
    }

    private fun startSpeech(
        operation: String,
        request: SpeechRequest,
        router: Router?,
        vararg arguments: Pair<String, Any?>,
    ) = EngineJob(
        operation,
        "model" to handle,
        "request" to request.json,
        "router" to router?.handle,
        *arguments,
        silence = router?.silence,
    )

    public companion object {
        /**
         * @param threads by default, one for each big core.
         * @param backend `auto`, `measure`, `cpu`, `npu`, `vulkan` or `reference`.
         * @param cacheFolder for accelerators' measurements and compiled graphs. Android has no
         *   default.
         */
        public suspend fun open(
            file: File,
            threads: Int? = null,
            backend: String? = null,
            cacheFolder: File? = null,
        ): Model = openWith(
            "path" to file,
            "threads" to threads,
            "backend" to backend,
            "cache_folder" to cacheFolder,
        )

        /**
         * Maps a model that lies uncompressed inside another file, such as an APK.
         *
         * @param descriptor can be closed once this returns.
         * @param offset must be a multiple of 4.
         * @param length zero means the rest of the file.
         */
        public suspend fun open(
            descriptor: Int,
            offset: Long,
            length: Long,
            threads: Int? = null,
            backend: String? = null,
            cacheFolder: File? = null,
        ): Model = openWith(
            "descriptor" to descriptor,
            "offset" to offset,
            "length" to length,
            "threads" to threads,
            "backend" to backend,
            "cache_folder" to cacheFolder,
        )

        private suspend fun openWith(vararg arguments: Pair<String, Any?>) =
            Model(EngineJob("model.open", *arguments).await().handle)
    }
}

public class ModelInfo internal constructor(json: JsonObject) : JsonBacked(json) {
    /** `chat`, `speech`, `embed` or `draft`. */
    public val task: String get() = json.string("task")
    public val family: String get() = json.string("family")
    public val takesImages: Boolean get() = json.boolean("takes_images")
    public val takesSound: Boolean get() = json.boolean("takes_sound")
    public val parameters: Long get() = json.long("parameters")
    public val contextLength: Int get() = json.int("context_length")
    public val quant: String get() = json.string("quant")
    public val fileBytes: Long get() = json.long("file_bytes")
    public val threads: Int get() = json.int("threads")
}

/** A vector for each text, in order. */
public class Embeddings internal constructor(usage: JsonObject, rows: ByteArray, count: Int) :
    AbstractList<FloatArray>() {
    public val dimensions: Int = usage.int("dimensions")
    public val tokens: Int = usage.int("tokens")

    /** How many texts were cut. */
    public val truncated: Int = usage.int("truncated")

    private val vectors = rows.inNativeOrder().asFloatBuffer().let { values ->
        List(count) { FloatArray(dimensions).also { values.get(it) } }
    }

    override val size: Int get() = vectors.size

    override fun get(index: Int): FloatArray = vectors[index]
}
