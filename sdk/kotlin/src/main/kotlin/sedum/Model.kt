package sedum

import kotlinx.serialization.json.JsonObject
import sedum.internal.Handle
import sedum.internal.Native
import sedum.internal.Pull
import sedum.internal.boolean
import sedum.internal.borrowOrNull
import sedum.internal.flag
import sedum.internal.inNativeOrder
import sedum.internal.int
import sedum.internal.long
import sedum.internal.onWorker
import sedum.internal.openOnWorker
import sedum.internal.replyHandle
import sedum.internal.string
import sedum.internal.toObject
import sedum.internal.utf8
import sedum.internal.withProgress
import java.io.File

/** An open `.sedum` file. Its sessions, indexes and running replies outlive its closing. */
public class Model private constructor(pointer: Long) : AutoCloseable {
    internal val handle = Handle("model", pointer, Native::releaseModel)

    /** @param context in tokens; by default the model's own, or what the memory ceiling allows. */
    public suspend fun newSession(context: Int? = null): Session = openOnWorker {
        Session(handle.borrow { Native.createSession(it, context?.toLong() ?: 0) })
    }

    public suspend fun describe(): ModelInfo =
        onWorker { ModelInfo(handle.borrow(Native::describeModel).toObject()) }

    /** Reads the whole file, and checks every checksum. */
    public suspend fun verify(): Unit = onWorker { handle.borrow(Native::verify) }

    /**
     * @param addSpecial adds what the model puts around raw text, such as BOS.
     * @param plain keeps text that spells a control token as text.
     */
    public suspend fun tokenize(
        text: String,
        addSpecial: Boolean = false,
        plain: Boolean = false,
    ): IntArray = onWorker {
        val flags = flag(addSpecial, TOKENIZE_ADD_SPECIAL) or flag(plain, TOKENIZE_PLAIN)
        val bytes = handle.borrow { Native.tokenize(it, text.utf8(), flags) }
        IntArray(bytes.size / Int.SIZE_BYTES).also { bytes.inNativeOrder().asIntBuffer().get(it) }
    }

    /** A character that the tokens end inside of becomes U+FFFD. */
    public suspend fun detokenize(tokens: IntArray): String =
        onWorker { handle.borrow { Native.detokenize(it, tokens) }.decodeToString() }

    /**
     * @param promptName one of the model's prompts, such as `query` or `document`.
     * @param prompt instead, text of your own to go before each text.
     * @param dimensions keeps only this many of each vector's first values.
     * @param truncate cuts a text that is too long, instead of failing.
     * @param normalize gives unit vectors, even if the model does not.
     * @param onProgress must not use this model.
     */
    public suspend fun embed(
        texts: List<String>,
        promptName: String? = null,
        prompt: String? = null,
        dimensions: Int? = null,
        truncate: Boolean = false,
        normalize: Boolean = false,
        onProgress: ProgressListener? = null,
    ): Embeddings = withProgress(onProgress) { sink ->
        val encoded = texts.map { it.utf8() }.toTypedArray()
        val flags = flag(truncate, EMBED_TRUNCATE) or flag(normalize, EMBED_NORMALIZE)
        val width = dimensions?.toLong() ?: 0
        val usage = LongArray(1)
        val rows = handle.borrow {
            Native.embed(it, encoded, promptName.utf8(), prompt.utf8(), width, flags, sink, usage)
        }
        Embeddings(Native.takeBuffer(usage[0]).toObject(), rows, encoded.size)
    }

    /** With a [router] that has a speech model, unsure segments may go to its cloud. */
    public fun transcribe(
        recording: Recording,
        request: SpeechRequest = SpeechRequest {},
        router: Router? = null,
    ): Reply<Transcript> =
        Reply(Pull(router) { startTranscript(recording, request, router) }, ::Transcript)

    public fun transcribe(
        file: File,
        request: SpeechRequest = SpeechRequest {},
        router: Router? = null,
    ): Reply<Transcript> {
        val pull = Pull(router) {
            Recording(Native.openRecording(file.utf8())).use {
                startTranscript(it, request, router)
            }
        }
        return Reply(pull, ::Transcript)
    }

    /** Starts to transcribe live sound. */
    public suspend fun listen(
        request: SpeechRequest = SpeechRequest {},
        router: Router? = null,
        sampleRate: Int = 16_000,
        channels: Int = 1,
    ): Listener = openOnWorker {
        val json = request.json.utf8()
        val listener = LongArray(1)
        val reply = handle.borrow { model ->
            router?.handle.borrowOrNull {
                Native.listen(model, json, it, sampleRate.toLong(), channels.toLong(), listener)
            }
        }
        Listener(listener[0], replyHandle(reply), router)
    }

    /** For heat or the background: work sleeps where it is. Replies can still be cancelled. */
    @Synchronized
    public fun pause(): Unit = handle.borrow(Native::pause)

    public fun resume(): Unit = handle.borrow(Native::resume)

    /** Uses fewer threads than the model was opened with. Null goes back to all of them. */
    public fun setThreads(threads: Int?): Unit =
        handle.borrow { Native.setThreads(it, threads?.toLong() ?: 0) }

    /** Also resumes the model, since nothing else could afterwards. */
    @Synchronized
    override fun close() {
        // Releasing resumes it too, but that is put off until the calls that sleep have returned.
        handle.ifOpen(Native::resume)
        handle.close()
    }

    private fun startTranscript(recording: Recording, request: SpeechRequest, router: Router?) =
        handle.borrow { model ->
            recording.handle.borrow { sound ->
                router?.handle.borrowOrNull {
                    replyHandle(Native.transcribe(model, sound, request.json.utf8(), it))
                }
            }
        }

    public companion object {
        private const val TOKENIZE_ADD_SPECIAL = 1
        private const val TOKENIZE_PLAIN = 2
        private const val EMBED_TRUNCATE = 1
        private const val EMBED_NORMALIZE = 2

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
        ): Model = openOnWorker {
            val count = threads?.toLong() ?: 0
            Model(Native.openModel(file.utf8(), backend.utf8(), count, cacheFolder.utf8()))
        }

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
        ): Model = openOnWorker {
            val count = threads?.toLong() ?: 0
            val cache = cacheFolder.utf8()
            Model(Native.openModelRange(descriptor, offset, length, backend.utf8(), count, cache))
        }
    }
}

public class ModelInfo internal constructor(json: JsonObject) : JsonBacked(json) {
    /** `chat`, `speech` or `embed`. */
    public val task: String get() = json.string("task")
    public val family: String get() = json.string("family")
    public val takesImages: Boolean get() = json.boolean("takes_images")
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
