package app;

import com.pulumi.Pulumi;
import com.pulumi.core.Output;
import com.pulumi.core.annotations.Import;
import com.pulumi.resources.CustomResource;
import com.pulumi.resources.ResourceArgs;

public class App {
    public static final class FileArgs extends ResourceArgs {
        @Import(name = "path")
        private final Output<String> path = Output.of("java.txt");

        @Import(name = "content")
        private final Output<String> content;

        FileArgs(String content) {
            this.content = Output.of(content);
        }
    }

    public static void main(String[] args) {
        Pulumi.run(context -> {
            String word = context.config().require("word");
            new CustomResource("stackyard:index:File", "file", new FileArgs(word), null);
            context.export("said", Output.of(word));
        });
    }
}
