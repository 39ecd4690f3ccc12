package sedum.internal

/** UTF-8. The engine takes empty text to mean a default. */
internal typealias Text = ByteArray

/**
 * The C ABI, as `methods.cc` registers it. A pointer is a `Long`, a failure is a `SedumException`,
 * a `sink` is a [ProgressSink], and a `LongArray` takes a second result.
 */
internal object Native {
    init {
        System.loadLibrary("sedum_jni")
    }

    external fun version(): Text
    external fun takeBuffer(buffer: Long): ByteArray
    external fun describeDevice(): Text
    external fun describeCatalogue(): Text
    external fun setCeiling(bytes: Long)
    external fun trim()
    external fun startResponse(response: Long, status: Int, headers: Array<Text>): Int
    external fun writeResponse(response: Long, bytes: ByteArray): Int
    external fun failResponse(response: Long, reason: Text)
    external fun openStore(folder: Text, endpoint: Text, token: Text, silence: Long): Long
    external fun pull(store: Long, name: Text, quant: Text, sink: Any): Text
    external fun listStore(store: Long): Text
    external fun removeFromStore(store: Long, name: Text, quant: Text)
    external fun releaseStore(store: Long)
    external fun openModel(path: Text, backend: Text, threads: Long, cacheFolder: Text): Long
    external fun openModelRange(
        descriptor: Int,
        offset: Long,
        length: Long,
        backend: Text,
        threads: Long,
        cacheFolder: Text,
    ): Long
    external fun describeModel(model: Long): Text
    external fun verify(model: Long)
    external fun pause(model: Long)
    external fun resume(model: Long)
    external fun setThreads(model: Long, threads: Long)
    external fun tokenize(model: Long, text: Text, flags: Int): ByteArray
    external fun detokenize(model: Long, tokens: IntArray): Text
    external fun embed(
        model: Long,
        texts: Array<Text>,
        promptName: Text,
        prompt: Text,
        dimensions: Long,
        flags: Int,
        sink: Any,
        usage: LongArray,
    ): ByteArray
    external fun releaseModel(model: Long)
    external fun createSession(model: Long, context: Long): Long
    external fun contextOf(session: Long): Long
    external fun save(session: Long, path: Text, notes: Text)
    external fun restore(session: Long, path: Text): Text
    external fun generate(session: Long, request: Text): Long
    external fun releaseSession(session: Long)
    external fun nextEvent(reply: Long, kind: LongArray): Text
    external fun cancelReply(reply: Long)
    external fun releaseReply(reply: Long)
    external fun createRouter(
        url: Text,
        model: Text,
        apiKey: Text,
        speechModel: Text,
        folder: Text,
        budgetTokens: Long,
        timeoutSeconds: Double,
        deadlineSeconds: Double,
        flags: Int,
        silence: Long,
    ): Long
    external fun prepare(router: Long, model: Long, calibration: Text, sink: Any)
    external fun route(router: Long, session: Long, request: Text): Long
    external fun setOnline(router: Long, online: Int)
    external fun describeRouter(router: Long): Text
    external fun releaseRouter(router: Long)
    external fun openRecording(path: Text): Long
    external fun openRecordingRange(descriptor: Int, offset: Long, length: Long): Long
    external fun openRecordingBytes(bytes: ByteArray): Long
    external fun releaseRecording(recording: Long)
    external fun transcribe(model: Long, recording: Long, request: Text, router: Long): Long
    external fun listen(
        model: Long,
        request: Text,
        router: Long,
        sampleRate: Long,
        channels: Long,
        listener: LongArray,
    ): Long
    external fun push(listener: Long, samples: FloatArray)
    external fun releaseListener(listener: Long)
    external fun openImage(path: Text): Long
    external fun openImageBytes(bytes: ByteArray): Long
    external fun createImage(
        bytes: ByteArray,
        format: Int,
        width: Long,
        height: Long,
        stride: Long,
    ): Long
    external fun urlOf(image: Long): Text
    external fun releaseImage(image: Long)
    external fun openIndex(folder: Text, flags: Int, model: Long, modelName: Text): Long
    external fun addText(index: Long, source: Text, text: Text, format: Text, sink: Any): Text
    external fun addPath(index: Long, path: Text, format: Text, sink: Any): Text
    external fun removeFromIndex(index: Long, source: Text): Text
    external fun search(index: Long, query: Text, flags: Int, limit: Long, mode: Text): Text
    external fun ground(index: Long, request: Text, flags: Int, limit: Long, mode: Text): Text
    external fun describeIndex(index: Long): Text
    external fun listIndex(index: Long): Text
    external fun releaseIndex(index: Long)
}
